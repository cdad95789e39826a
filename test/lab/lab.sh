#!/usr/bin/env bash
# A real kubeadm cluster on one Linux machine. Each node is a runc container with systemd,
# containerd and a kubelet. The nodes reach only each other and a mirror on the hub.
#
#   lab.sh run CMD...     run a command on the hub, set up for kubectl, helm and stm
#   lab.sh node N CMD...  run a command on node N (1 is the control plane)
#   lab.sh down           remove the nodes, the mirror and the network; keep the cache
#
# The Go package beside this file calls the other steps. See docs/lab.md.
set -euo pipefail
shopt -s inherit_errexit

HERE=$(dirname "$(readlink -f "$0")")
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/shturval-updater/lab
RUN=$CACHE/run
NAME=shturval-lab
HUB=$NAME-hub
NODES=3
NET=10.77.0
REGISTRY=$NET.1:5000

# shellcheck source=test/lab/build.sh
. "$HERE/build.sh"

node() { runc exec "$NAME-n$1" "${@:2}"; }

run() {
	exec ip netns exec $HUB env PATH="$RUN/bin:$PATH" KUBECONFIG="$RUN/kubeconfig" KUBECACHEDIR="$RUN/kubecache" \
		MIRROR=$REGISTRY/platform SSL_CERT_FILE="$RUN/ca.crt" DOCKER_CONFIG="$RUN/docker" \
		HELM_CONFIG_HOME="$RUN/helm" HELM_CACHE_HOME="$RUN/helm" HELM_REGISTRY_CONFIG="$RUN/docker/config.json" \
		NO_PROXY='*' no_proxy='*' "$@"
}

# The hub is every node's gateway, and has no way on.
start_network() {
	ip netns add $HUB
	ip -n $HUB link set lo up
	ip -n $HUB link add br0 up type bridge
	ip -n $HUB addr add $NET.1/24 dev br0
	for i in $(seq $NODES); do
		local ns=$NAME-n$i
		ip netns add "$ns"
		ip -n $HUB link add "v$i" up master br0 type veth peer name eth0 netns "$ns"
		ip -n "$ns" link set lo up
		ip -n "$ns" link set eth0 up
		ip -n "$ns" addr add "$NET.1$i/24" dev eth0
		ip -n "$ns" route add default via $NET.1
		ip netns exec "$ns" sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
		ip -n $HUB route add "10.244.$i.0/24" via "$NET.1$i"
		for j in $(seq $NODES); do
			[[ $i == "$j" ]] || ip -n "$ns" route add "10.244.$j.0/24" via "$NET.1$j"
		done
	done
}

make_credentials() {
	local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30) password
	"${new[@]}" -subj "/CN=lab CA" -keyout "$RUN/ca.key" -out "$RUN/ca.crt"
	"${new[@]}" -subj /CN=mirror -keyout "$RUN/mirror.key" -out "$RUN/mirror.crt" -CA "$RUN/ca.crt" -CAkey "$RUN/ca.key" \
		-addext subjectAltName=IP:$NET.1 -addext basicConstraints=CA:FALSE
	password=$(openssl rand -hex 16)
	echo "$password" >"$RUN/password"
	# The registry takes only bcrypt, which openssl lacks.
	perl -e 'print "lab:", crypt($ARGV[0], q($2b$04$) . $ARGV[1]), "\n"' "$password" "$(openssl rand -hex 11)" >"$RUN/htpasswd"
	mkdir -p "$RUN/docker"
	jq -n --arg host $REGISTRY --arg auth "lab:$password" '{auths: {($host): {auth: ($auth | @base64)}}}' >"$RUN/docker/config.json"
}

start_mirror() {
	cat >"$RUN/mirror.yml" <<-E
		version: 0.1
		log: {level: warn}
		storage: {filesystem: {rootdirectory: "$RUN/mirror"}}
		auth: {htpasswd: {realm: lab, path: "$RUN/htpasswd"}}
		http: {addr: "$REGISTRY", tls: {certificate: "$RUN/mirror.crt", key: "$RUN/mirror.key"}}
	E
	setsid -f ip netns exec $HUB docker-registry serve "$RUN/mirror.yml" >"$RUN/mirror.log" 2>&1 </dev/null
	ip netns exec $HUB curl -sSf --noproxy '*' --cacert "$RUN/ca.crt" --user "lab:$(<"$RUN/password")" \
		--retry 30 --retry-connrefused --retry-delay 1 "https://$REGISTRY/v2/" >/dev/null
}

# configure_node N ROOT PAUSE
configure_node() {
	local i=$1 root=$2 certs=$2/etc/containerd/certs.d/$REGISTRY units=$2/etc/systemd/system
	cp -r "$HERE/node/." "$root"
	ln -s ../kubelet.service "$units/multi-user.target.wants/kubelet.service"
	# These would change the machine's kernel, or have nothing to do.
	for unit in systemd-{sysctl,modules-load,binfmt,pstore}.service getty.target {apt-daily{,-upgrade},fstrim,e2scrub_all}.timer; do
		ln -sf /dev/null "$units/$unit"
	done
	: >"$root/etc/resolv.conf"
	: >"$root/etc/machine-id"
	echo "n$i" >"$root/etc/hostname"
	printf '127.0.0.1 localhost\n%s n%s\n' "$NET.1$i" "$i" >"$root/etc/hosts"
	sed -i "s,@REGISTRY@,$REGISTRY,; s,@PAUSE@,$3,; s,@PASSWORD@,$(<"$RUN/password")," "$root/etc/containerd/config.toml"
	sed -i "s,@SUBNET@,10.244.$i.0/24," "$root/etc/cni/net.d/10-lab.conflist"
	mkdir -p "$certs"
	cp "$RUN/ca.crt" "$certs"
	printf 'server = "https://%s"\nca = "ca.crt"\n[host."https://%s"]\nca = "ca.crt"\n' $REGISTRY $REGISTRY >"$certs/hosts.toml"
}

# start_node N PROGRAMS PAUSE
start_node() {
	local i=$1 dir=$RUN/nodes/$1
	mkdir -p "$dir"/{upper,work,rootfs}
	mount -t overlay overlay -o "lowerdir=$DEBIAN,upperdir=$dir/upper,workdir=$dir/work" "$dir/rootfs"
	cp -a "$DEBIAN/var" "$dir/var" # containerd's overlay cannot sit on an overlay
	cp "$2"/{kubelet,kubeadm,kubectl} "$PARTS/etcdutl" "$dir/rootfs/usr/local/bin/"
	configure_node "$i" "$dir/rootfs" "$3"
	runc spec --bundle "$dir"
	jq --arg name "n$i" --arg var "$dir/var" --arg netns "/run/netns/$NAME-n$i" -f "$HERE/runc.jq" "$dir/config.json" >"$dir/next.json"
	mv "$dir/next.json" "$dir/config.json"
	runc run -d --bundle "$dir" "$NAME-n$i" </dev/null >"$dir/log" 2>&1
	for _ in $(seq 120); do
		node "$i" systemctl is-active -q containerd 2>/dev/null && return
		sleep 0.5
	done
	echo "containerd did not start on n$i: $(<"$dir/log")" >&2
	return 1
}

# up starts the network and an empty mirror.
up() {
	down
	mkdir -p "$RUN/bin"
	chmod 700 "$RUN"
	start_network
	make_credentials
	start_mirror
}

# cluster PROGRAMS VERSION makes the cluster from the images in the mirror.
cluster() {
	local pause join
	pause=$("$1/kubeadm" config images list --kubernetes-version "v$2" --image-repository $REGISTRY/platform | grep /pause:)
	for i in $(seq $NODES); do start_node "$i" "$1" "$pause"; done
	sed "s,@ADDRESS@,$NET.11,; s,@VERSION@,v$2,; s,@MIRROR@,$REGISTRY/platform," "$HERE/kubeadm.yaml" >"$RUN/nodes/1/rootfs/root/kubeadm.yaml"
	node 1 kubeadm init --config /root/kubeadm.yaml --ignore-preflight-errors=SystemVerification
	cp "$RUN/nodes/1/rootfs/etc/kubernetes/admin.conf" "$RUN/kubeconfig"
	read -ra join <<<"$(node 1 kubeadm token create --print-join-command)"
	for i in $(seq 2 $NODES); do
		node "$i" "${join[@]}" --ignore-preflight-errors=SystemVerification
	done
	node 1 kubectl --kubeconfig /etc/kubernetes/admin.conf wait --for=condition=Ready nodes --all --timeout=180s
}

# down also clears what a killed run left half made.
down() {
	for i in $(seq $NODES); do
		runc delete -f "$NAME-n$i"
		if mountpoint -q "$RUN/nodes/$i/rootfs"; then umount "$RUN/nodes/$i/rootfs"; fi
	done
	for ns in $HUB $(seq -f "$NAME-n%g" $NODES); do
		[[ -e /run/netns/$ns ]] || continue
		# A process may end between the listing and the signal.
		ip netns pids "$ns" | xargs -r kill -KILL || true
		ip netns del "$ns"
	done
	rm -rf --one-file-system "$RUN"
}

case ${1:-} in
build | up | cluster | down | run | node) "$@" ;;
*)
	sed -n '2,9s/^# \{0,1\}//p' "$0" >&2
	exit 2
	;;
esac
