# shellcheck shell=bash
# A cluster that has pulled from the mirror since its first day.

# start_prepared_node N BINARIES ETCD PAUSE
start_prepared_node() {
	local root=$RUN/nodes/$1/rootfs
	local certs=$root/etc/containerd/certs.d/$REGISTRY
	make_node "$1" prepared "$4"
	cp "${NODE_BINARIES[@]/#/$2/}" "$3/etcdutl" "$root/usr/local/bin/"
	ln -s ../kubelet.service "$root/etc/systemd/system/multi-user.target.wants/kubelet.service"
	sed -i "s,@REGISTRY@,$REGISTRY,; s,@PASSWORD@,$(<"$RUN/password")," "$root/etc/containerd/config.toml"
	mkdir -p "$certs"
	cp "$RUN/ca.crt" "$certs"
	printf 'server = "https://%s"\nca = "ca.crt"\n[host."https://%s"]\nca = "ca.crt"\n' "$REGISTRY" "$REGISTRY" >"$certs/hosts.toml"
	boot_node "$1"
}

# cluster BINARIES ETCD VERSION CONTROL_PLANES NODES DNS makes the cluster from the images in the mirror.
cluster() {
	local pause edit="s,@MIRROR@,$REGISTRY/platform,"
	pause=$("$1/kubeadm" config images list --kubernetes-version "v$3" --image-repository "$REGISTRY/platform" | grep /pause:)
	for i in $(seq "$5"); do start_prepared_node "$i" "$1" "$2" "$pause"; done
	if [[ $6 == true ]]; then edit+="; /^dns:/d"; fi
	form_cluster "$3" "$edit" "$4" "$5"
}
