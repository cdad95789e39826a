package hostcheck

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
)

// notCompared are the fields that are set for each node, masked in /configz, or another check's concern.
var notCompared = []string{
	"apiVersion", "kind", "containerRuntimeEndpoint", "imageServiceEndpoint", "providerID", "podCIDR",
	"registerWithTaints", "logging", "staticPodURLHeader", "failCgroupV1",
}

// unsetByDefault are the commonly tuned fields that a kubelet leaves empty.
var unsetByDefault = []string{
	"allowedUnsafeSysctls", "cpuManagerPolicyOptions", "evictionHard", "evictionMaxPodGracePeriod", "evictionMinimumReclaim",
	"evictionSoft", "evictionSoftGracePeriod", "featureGates", "imageMaximumGCAge", "kubeReserved", "kubeReservedCgroup",
	"maxParallelImagePulls", "podsPerCore", "protectKernelDefaults", "readOnlyPort", "reservedMemory", "reservedSystemCPUs",
	"serverTLSBootstrap", "shutdownGracePeriod", "shutdownGracePeriodByPodPriority", "shutdownGracePeriodCriticalPods",
	"systemReserved", "systemReservedCgroup", "tlsCipherSuites", "tlsMinVersion", "topologyManagerPolicyOptions", "tracing",
	"clusterDNS", "clusterDomain", "enableContentionProfiling", "kernelMemcgNotification", "kubeletCgroups",
	"qosReserved", "showHiddenMetricsForVersion", "staticPodURL", "systemCgroups", "userNamespaces",
}

// kubeletDefaults has the commonly tuned fields that a kubelet fills in. The code that does so
// is in k8s.io/kubernetes, which is not meant to be imported.
var kubeletDefaults = kubeletconfig.KubeletConfiguration{
	Address:           "0.0.0.0",
	Port:              10250,
	TLSCertFile:       "/var/lib/kubelet/pki/kubelet.crt",
	TLSPrivateKeyFile: "/var/lib/kubelet/pki/kubelet.key",
	Authentication: kubeletconfig.KubeletAuthentication{
		Anonymous: kubeletconfig.KubeletAnonymousAuthentication{Enabled: new(false)},
		Webhook:   kubeletconfig.KubeletWebhookAuthentication{Enabled: new(true), CacheTTL: duration(2 * time.Minute)},
	},
	Authorization:                  kubeletconfig.KubeletAuthorization{Mode: kubeletconfig.KubeletAuthorizationModeWebhook},
	StreamingConnectionIdleTimeout: duration(4 * time.Hour),
	EnableProfilingHandler:         new(true),
	EnableSystemLogHandler:         new(true),
	SeccompDefault:                 new(false),

	KubeAPIQPS:                new(int32(50)),
	KubeAPIBurst:              100,
	EventRecordQPS:            new(int32(50)),
	EventBurst:                100,
	NodeStatusUpdateFrequency: duration(10 * time.Second),
	NodeStatusReportFrequency: duration(5 * time.Minute),
	RuntimeRequestTimeout:     duration(2 * time.Minute),

	RegistryPullQPS:             new(int32(5)),
	RegistryBurst:               10,
	SerializeImagePulls:         new(true),
	ImageMinimumGCAge:           duration(2 * time.Minute),
	ImageGCHighThresholdPercent: new(int32(85)),
	ImageGCLowThresholdPercent:  new(int32(80)),
	ContainerLogMaxSize:         "10Mi",
	ContainerLogMaxFiles:        new(int32(5)),
	PodLogsDir:                  "/var/log/pods",

	MaxPods:                110,
	PodPidsLimit:           new(int64(-1)),
	MaxOpenFiles:           1000000,
	CPUCFSQuota:            new(true),
	CPUManagerPolicy:       "none",
	MemoryManagerPolicy:    kubeletconfig.NoneMemoryManagerPolicy,
	TopologyManagerPolicy:  kubeletconfig.NoneTopologyManagerPolicy,
	TopologyManagerScope:   kubeletconfig.ContainerTopologyManagerScope,
	EnforceNodeAllocatable: []string{"pods"},
	FailSwapOn:             new(true),
	MemorySwap:             kubeletconfig.MemorySwapConfiguration{SwapBehavior: "NoSwap"},
	ResolverConfig:         new("/etc/resolv.conf"),
	HairpinMode:            kubeletconfig.PromiscuousBridge,

	CPUCFSQuotaPeriod:             new(duration(100 * time.Millisecond)),
	CPUManagerReconcilePeriod:     duration(10 * time.Second),
	CgroupRoot:                    "/",
	CgroupsPerQOS:                 new(true),
	SingleProcessOOMKill:          new(false),
	OOMScoreAdj:                   new(int32(-999)),
	MemoryThrottlingFactor:        new(0.9),
	LocalStorageCapacityIsolation: new(true),
	MakeIPTablesUtilChains:        new(true),
	EnableControllerAttachDetach:  new(true),
	EnableDebuggingHandlers:       new(true),
	EnableSystemLogQuery:          new(false),
	VolumePluginDir:               "/usr/libexec/kubernetes/kubelet-plugins/volume/exec/",
	VolumeStatsAggPeriod:          duration(time.Minute),
	NodeLeaseDurationSeconds:      40,
	NodeStatusMaxImages:           new(int32(50)),
	ContainerLogMaxWorkers:        new(int32(1)),
	ContainerLogMonitorInterval:   new(duration(10 * time.Second)),

	ConfigMapAndSecretChangeDetectionStrategy: kubeletconfig.WatchChangeDetectionStrategy,

	MergeDefaultEvictionSettings:     new(false),
	EvictionPressureTransitionPeriod: duration(5 * time.Minute),
	EvictionHard: map[string]string{
		"memory.available": "100Mi",
		"nodefs.available": "10%", "nodefs.inodesFree": "5%",
		"imagefs.available": "15%", "imagefs.inodesFree": "5%",
	},
}

func duration(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }
