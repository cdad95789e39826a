package v1

// WaitAnnotation, on a workload or on its pod template, has the value WaitOff for one that no node waits for.
const (
	WaitAnnotation = "update.shturval.dev/wait"
	WaitOff        = "off"
)
