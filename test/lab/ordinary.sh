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

# start_ordinary_node N [FILES] gives the last node rpm packages and the others debs. FILES go over its root.
start_ordinary_node() {
	local i=$1 root=$RUN/nodes/$1/rootfs version
	version=$(<"$RUN/version")
	make_node "$i" ordinary "$(grep -o '^[^ ]*/pause:[^ ]*' "$RUN/preloaded")"
	# CoreDNS wants a server to forward to. This one refuses at once.
	echo "nameserver $NET.1" >"$root/etc/resolv.conf"
	cp -al "$(packages_of "$version")" "$RUN/nodes/$i/var/local/packages"
	if [[ -n ${2:-} ]]; then cp -a "$2/." "$root"; fi
	boot_node "$i"
	if [[ $i == "$NODES" ]]; then install_rpms "$i" "$version"; else install_debs "$i" "$version"; fi
	node "$i" systemctl enable --now kubelet
	import_images "$i"
}

packages_of() { echo "$CACHE/packages-$1-$(find "$HERE"/packages{,.sh} -type f | sort | xargs cat | cksum | cut -d' ' -f1)"; }

# ordinary_cluster PROGRAMS VERSION makes the cluster from the preloaded images.
ordinary_cluster() {
	once "$(packages_of "$2")" build_packages "$1" "$2"
	echo "$2" >"$RUN/version"
	for i in $(seq $NODES); do start_ordinary_node "$i"; done
	form_cluster "$2" '/^imageRepository:/d; /^dns:/d' 1 "$NODES"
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
