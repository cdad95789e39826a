# shellcheck shell=bash
# The machines, and what kubeadm does on them in either kind of cluster.

node() { runc exec "$NAME-n$1" "${@:2}"; }

# init_of N prints the process ID that the node's systemd has on this machine.
init_of() { runc state "$NAME-n$1" | jq .pid; }

admin() { node 1 kubectl --kubeconfig /etc/kubernetes/admin.conf "$@"; }

# make_node N KIND PAUSE writes a node's disk, with the files of ./node and ./KIND.
make_node() {
	local i=$1 dir=$RUN/nodes/$1 root=$RUN/nodes/$1/rootfs
	mkdir -p "$dir"/{upper,work,rootfs}
	mount -t overlay overlay -o "lowerdir=$DEBIAN,upperdir=$dir/upper,workdir=$dir/work" "$root"
	cp -a "$DEBIAN/var" "$dir/var" # containerd's overlay cannot sit on an overlay
	cp -r "$HERE/node/." "$HERE/$2/." "$root"
	# These would change the machine's kernel, or have nothing to do.
	for unit in systemd-{sysctl,modules-load,binfmt,pstore}.service getty.target {apt-daily{,-upgrade},dnf-makecache,fstrim,e2scrub_all}.timer; do
		ln -sf /dev/null "$root/etc/systemd/system/$unit"
	done
	# CoreDNS wants a server to forward to. This one refuses at once.
	echo "nameserver $NET.1" >"$root/etc/resolv.conf"
	: >"$root/etc/machine-id"
	echo "n$i" >"$root/etc/hostname"
	printf '127.0.0.1 localhost\n%s n%s\n' "$NET.1$i" "$i" >"$root/etc/hosts"
	sed -i "s,@PAUSE@,$3," "$root/etc/containerd/config.toml"
	sed -i "s,@SUBNET@,10.244.$i.0/24," "$root/etc/cni/net.d/10-lab.conflist"
	runc spec --bundle "$dir"
	jq --arg name "n$i" --arg var "$dir/var" --arg netns "/run/netns/$NAME-n$i" -f "$HERE/runc.jq" "$dir/config.json" >"$dir/next.json"
	mv "$dir/next.json" "$dir/config.json"
}

# boot_node N starts the node, and again whenever its systemd ends, which is all that a reboot does in
# a container. The loop is in the node's network, where remove_node finds it.
boot_node() {
	local i=$1 dir=$RUN/nodes/$1
	# shellcheck disable=SC2016
	setsid -f nsenter --net="/run/netns/$NAME-n$i" sh -c 'while [ -e "$0" ]; do runc run --bundle "$0" "$1"; sleep 1; done' \
		"$dir" "$NAME-n$i" </dev/null >"$dir/log" 2>&1
	for _ in $(seq 120); do
		node "$i" systemctl is-active -q containerd 2>/dev/null && return
		sleep 0.5
	done
	echo "containerd did not start on n$i: $(<"$dir/log")" >&2
	return 1
}

# remove_node N
remove_node() {
	local dir=$RUN/nodes/$1
	kill_in "$NAME-n$1"
	runc delete -f "$NAME-n$1"
	if mountpoint -q "$dir/rootfs"; then umount "$dir/rootfs"; fi
	rm -rf --one-file-system "$dir"
}

# join_node N [FLAG...]
join_node() {
	local join
	read -ra join <<<"$(node 1 kubeadm token create --print-join-command)"
	node "$1" "${join[@]}" --ignore-preflight-errors=SystemVerification "${@:2}"
	# kubeadm ends before the kubelet has registered.
	admin wait --for=create "node/n$1" --timeout=60s
}

# start_balancer CONTROL_PLANES
start_balancer() {
	{
		printf '%s\n' defaults 'timeout connect 2s' 'timeout client 1h' 'timeout server 1h' 'option redispatch' \
			'listen api' "bind $NET.1:6443" 'option httpchk GET /readyz'
		for i in $(seq "$1"); do echo "server n$i $NET.1$i:6443 check check-ssl verify none inter 1s"; done
	} >"$RUN/haproxy.cfg"
	serve balancer haproxy -db -f "$RUN/haproxy.cfg"
}

# form_cluster VERSION EDIT CONTROL_PLANES NODES runs kubeadm, with a sed script applied to its configuration.
form_cluster() {
	local endpoint=$NET.11 key
	if [[ $3 -gt 1 ]]; then endpoint=$NET.1 && start_balancer "$3"; fi
	key=$(openssl rand -hex 32)
	sed "s,@ADDRESS@,$NET.11,; s,@ENDPOINT@,$endpoint,; s,@KEY@,$key,; s,@VERSION@,v$1,; $2" "$HERE/kubeadm.yaml" >"$RUN/nodes/1/rootfs/root/kubeadm.yaml"
	node 1 kubeadm init --config /root/kubeadm.yaml --upload-certs --ignore-preflight-errors=SystemVerification
	cp "$RUN/nodes/1/rootfs/etc/kubernetes/admin.conf" "$RUN/kubeconfig"
	for i in $(seq 2 "$3"); do join_node "$i" --control-plane --certificate-key "$key"; done
	for i in $(seq $(($3 + 1)) "$4"); do join_node "$i"; done
	if [[ $3 == "$4" ]]; then admin taint nodes --all node-role.kubernetes.io/control-plane-; fi
	admin wait --for=condition=Ready nodes --all --timeout=180s
}
