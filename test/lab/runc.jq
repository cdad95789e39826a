# Turns runc's default spec into a node's. The machine's own sysctls stay read-only.
# A node weighs more than a compiler beside it, which would otherwise run kubeadm's checks out of time.
("CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP NET_BIND_SERVICE NET_ADMIN NET_RAW
  IPC_LOCK IPC_OWNER SYS_CHROOT SYS_PTRACE SYS_ADMIN SYS_NICE MKNOD LEASE AUDIT_WRITE SETFCAP BPF PERFMON"
  | [scan("[A-Z_]+") | "CAP_" + .]) as $caps
| .hostname = $name
| .root.readonly = false
| .process += {
    terminal: false, args: ["/bin/sh", "-e", "/usr/local/sbin/lab-init"], noNewPrivileges: false, rlimits: [],
    capabilities: {bounding: $caps, effective: $caps, permitted: $caps}
  }
| .process.env += ["container=other"]
| (.mounts[] | select(.type == "cgroup") | .options) = ["nosuid", "noexec", "nodev", "rw"]
| .mounts += [
    {destination: "/run", type: "tmpfs", source: "tmpfs"},
    {destination: "/var", type: "bind", source: $var, options: ["rbind"]},
    {destination: "/dev/kmsg", type: "bind", source: "/dev/null", options: ["bind"]}
  ]
| .linux += {
    maskedPaths: [],
    readonlyPaths: ["/proc/sys/kernel", "/proc/sys/vm", "/proc/sys/fs", "/proc/sysrq-trigger"],
    resources: {devices: [{allow: true, access: "rwm"}], cpu: {shares: 4096}},
    namespaces: ([{type: ("pid", "ipc", "uts", "mount", "cgroup")}] + [{type: "network", path: $netns}])
  }
