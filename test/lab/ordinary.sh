# shellcheck shell=bash
# A cluster as an administrator made it who had never heard of the updater or the mirror.

# preload REF LAYOUT adds an image to those that new nodes have in their store.
preload() { echo "$1 $2" >>"$RUN/preloaded"; }

# import_images N
import_images() {
	local ref layout
	while read -r ref layout; do
		[[ $1 != 1 && $ref =~ /(etcd|kube-(apiserver|controller-manager|scheduler)): ]] && continue
		tar -C "$layout" -c . | node "$1" ctr --namespace k8s.io images import --base-name "${ref%:*}" -
	done <"$RUN/preloaded"
}

# install_containerd2 N PAUSE puts containerd 2 in the place of Debian's, as its own guide does: in /usr/local/bin, with all of its defaults written out.
install_containerd2() {
	local root=$RUN/nodes/$1/rootfs
	rm "$root"/usr/bin/{containerd*,ctr}
	cp "$RUN"/containerd2/* "$root/usr/local/bin/"
	cp -r "$HERE/containerd2/." "$root"
	"$root/usr/local/bin/containerd" config default | sed -E "s,^( *sandbox = ).*,\1'$2',; s,/opt/cni/bin,/usr/lib/cni,
		s,(restrict_oom_score_adj|disable_apparmor) = false,\1 = true," >"$root/etc/containerd/config.toml"
}

# start_ordinary_node N [FILES] gives the last node rpm packages and containerd 2, and the others debs. FILES go over its root.
start_ordinary_node() {
	local i=$1 root=$RUN/nodes/$1/rootfs version pause
	version=$(<"$RUN/version")
	pause=$(grep -o '^[^ ]*/pause:[^ ]*' "$RUN/preloaded")
	make_node "$i" ordinary "$pause"
	if [[ $i == "$NODES" ]]; then install_containerd2 "$i" "$pause"; fi
	cp -al "$(packages_of "$version")" "$RUN/nodes/$i/var/local/packages"
	if [[ -n ${2:-} ]]; then cp -a "$2/." "$root"; fi
	boot_node "$i"
	if [[ $i == "$NODES" ]]; then install_rpms "$i" "$version"; else install_debs "$i" "$version"; fi
	node "$i" systemctl enable --now kubelet
	import_images "$i"
}

packages_of() { echo "$CACHE/packages-$1-$(find "$HERE"/packages{,.sh} -type f | sort | xargs cat | cksum | cut -d' ' -f1)"; }

# replace_add_ons VERSION deletes kubeadm's kube-proxy and CoreDNS, which leaves no trace in kubeadm-config, and starts a kube-proxy under another name.
replace_add_ons() {
	admin --namespace kube-system delete --cascade=foreground {daemonset,configmap}/kube-proxy {deployment,configmap,serviceaccount}/coredns service/kube-dns
	admin delete clusterrole{,binding}/system:coredns
	sed "s,@ADDRESS@,$NET.11,; s,@VERSION@,v$1," "$HERE/node-proxy.yaml" | admin create --filename -
	admin --namespace kube-system rollout status daemonset/node-proxy --timeout=120s
}

# ordinary_cluster BINARIES VERSION CONTAINERD2 makes the cluster from the preloaded images.
ordinary_cluster() {
	once "$(packages_of "$2")" build_packages "$1" "$2"
	echo "$2" >"$RUN/version"
	ln -s "$3" "$RUN/containerd2"
	for i in $(seq $NODES); do start_ordinary_node "$i"; done
	form_cluster "$2" '/^imageRepository:/d; /^dns:/d' 1 "$NODES"
	replace_add_ons "$2"
}

# rejoin N puts a new machine with the old packages in a worker's place. It keeps containerd's
# configuration, as an administrator who has a mirror would see to.
rejoin() {
	local kept=$RUN/kept
	[[ $1 -gt 1 && -e $RUN/version ]] || { echo "only a worker of the ordinary cluster can join again" >&2 && return 2; }
	rm -rf "$kept" && mkdir -p "$kept/etc"
	cp -a "$RUN/nodes/$1/rootfs/etc/containerd" "$kept/etc"
	remove_node "$1"
	admin delete node "n$1"
	admin delete pods --all-namespaces --field-selector "spec.nodeName=n$1" --force
	start_ordinary_node "$1" "$kept"
	join_node "$1"
	admin wait --for=condition=Ready "node/n$1" --timeout=180s
}
