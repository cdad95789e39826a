package host

// Enter makes the host's root this process's root, for other work that runs in a node pod.
func Enter() error { return enter() }

// KubeletRuntime returns the address at which the kubelet reaches its container runtime.
func KubeletRuntime() (string, error) { return kubeletRuntime(runtimeSources) }
