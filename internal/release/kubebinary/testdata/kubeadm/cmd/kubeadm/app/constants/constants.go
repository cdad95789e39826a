package constants

const (
	DNS   = "v1.20.10"
	Pause = "4.1"
	Etcd  = "3.10.1-0"
)

var EtcdByMinor = map[uint8]string{49: "3.9.12-1", 50: "3.10.1-0"}
