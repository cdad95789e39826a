# shellcheck shell=bash
# A cluster that has pulled from the mirror since its first day.

# start_prepared_node N PROGRAMS PAUSE
start_prepared_node() {
	local root=$RUN/nodes/$1/rootfs
	local certs=$root/etc/containerd/certs.d/$REGISTRY
	make_node "$1" prepared "$3"
	cp "${NODE_PROGRAMS[@]/#/$2/}" "$root/usr/local/bin/"
	ln -s ../kubelet.service "$root/etc/systemd/system/multi-user.target.wants/kubelet.service"
	sed -i "s,@REGISTRY@,$REGISTRY,; s,@PASSWORD@,$(<"$RUN/password")," "$root/etc/containerd/config.toml"
	mkdir -p "$certs"
	cp "$RUN/ca.crt" "$certs"
	printf 'server = "https://%s"\nca = "ca.crt"\n[host."https://%s"]\nca = "ca.crt"\n' "$REGISTRY" "$REGISTRY" >"$certs/hosts.toml"
	boot_node "$1"
}

# cluster PROGRAMS VERSION CONTROL_PLANES NODES makes the cluster from the images in the mirror.
cluster() {
	local pause
	pause=$("$1/kubeadm" config images list --kubernetes-version "v$2" --image-repository "$REGISTRY/platform" | grep /pause:)
	for i in $(seq "$4"); do start_prepared_node "$i" "$1" "$pause"; done
	form_cluster "$2" "s,@MIRROR@,$REGISTRY/platform," "$3" "$4"
}
