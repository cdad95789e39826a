#!/usr/bin/env bash
# A real kubeadm cluster on one Linux machine. Each node is a runc container with systemd,
# containerd and a kubelet. The nodes reach only each other and a mirror on the hub.
#
#   lab.sh run CMD...     run a command on the hub, set up for kubectl, helm and stm
#   lab.sh node N CMD...  run a command on node N (1 is the control plane)
#   lab.sh rejoin N       replace worker N of the ordinary cluster with a new one on the old version
#   lab.sh down           remove the nodes, the mirror and the network; keep the cache
#
# They act on the prepared cluster, or with LAB=ordinary on the other.
# The Go package beside this file calls the other steps. See docs/testing.md.
set -euo pipefail
shopt -s inherit_errexit

HERE=$(dirname "$(readlink -f "$0")")
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/shturval-updater/lab
LAB=${LAB:-prepared}
RUN=$CACHE/$LAB
NAME=shturval-$LAB
HUB=$NAME-hub
NODES=3
NET=10.77.0
REGISTRY=$NET.1:5000
NODE_BINARIES=(kubelet kubeadm kubectl)

[[ $LAB == prepared || $LAB == ordinary ]] || { echo "LAB must be prepared or ordinary" >&2 && exit 2; }

for part in build nodes prepared ordinary packages internet; do
	# shellcheck source=/dev/null
	. "$HERE/$part.sh"
done

# "ip netns exec" gives the command mounts of its own, so the machine's hosts file stays as it is.
run() {
	# shellcheck disable=SC2016
	exec ip netns exec $HUB sh -c 'mount --bind "$0" /etc/hosts && exec "$@"' "$RUN/hosts" \
		env PATH="$RUN/bin:$PATH" KUBECONFIG="$RUN/kubeconfig" KUBECACHEDIR="$RUN/kubecache" \
		MIRROR=$REGISTRY/platform SSL_CERT_FILE="$RUN/ca.crt" CURL_CA_BUNDLE="$RUN/ca.crt" DOCKER_CONFIG="$RUN/docker" \
		HELM_CONFIG_HOME="$RUN/helm" HELM_CACHE_HOME="$RUN/helm" HELM_REGISTRY_CONFIG="$RUN/docker/config.json" \
		NO_PROXY='*' no_proxy='*' "$@"
}

# serve NAME CMD... leaves a server running on the hub.
serve() {
	# shellcheck disable=SC2016
	setsid -f ip netns exec $HUB sh -c 'echo $$ >"$0" && exec "$@"' "$RUN/$1.pid" "${@:2}" >>"$RUN/$1.log" 2>&1 </dev/null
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

# make_key NAME [FLAG...]
make_key() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30 \
		-subj "/CN=lab $1" -keyout "$RUN/$1.key" -out "$RUN/$1.crt" "${@:2}"
}

# make_certificate NAME ALT_NAMES
make_certificate() {
	make_key "$1" -CA "$RUN/ca.crt" -CAkey "$RUN/ca.key" -addext "subjectAltName=$2" -addext basicConstraints=CA:FALSE
}

# add_user NAME PASSWORD_FILE
add_user() {
	openssl rand -hex 16 >"$2"
	# The registry takes only bcrypt, which openssl lacks.
	perl -e 'print "$ARGV[0]:", crypt($ARGV[1], q($2b$04$) . $ARGV[2]), "\n"' "$1" "$(<"$2")" "$(openssl rand -hex 11)" >>"$RUN/htpasswd"
}

make_credentials() {
	make_key ca
	make_certificate mirror IP:$NET.1
	: >"$RUN/htpasswd"
	add_user lab "$RUN/password"
	add_user nodes "$RUN/nodes-password"
	mkdir -p "$RUN/docker"
	jq -n --arg host $REGISTRY --arg auth "lab:$(<"$RUN/password")" '{auths: {($host): {auth: ($auth | @base64)}}}' >"$RUN/docker/config.json"
}

start_mirror() {
	cat >"$RUN/mirror.yml" <<-E
		version: 0.1
		log: {level: warn}
		storage: {filesystem: {rootdirectory: "$RUN/mirror"}}
		auth: {htpasswd: {realm: lab, path: "$RUN/htpasswd"}}
		http: {addr: "$REGISTRY", tls: {certificate: "$RUN/mirror.crt", key: "$RUN/mirror.key"}}
	E
	serve mirror docker-registry serve "$RUN/mirror.yml"
	ip netns exec $HUB curl -sSf --noproxy '*' --cacert "$RUN/ca.crt" --user "lab:$(<"$RUN/password")" \
		--retry 30 --retry-connrefused --retry-delay 1 "https://$REGISTRY/v2/" >/dev/null
}

stop_mirror() { kill -KILL "$(<"$RUN/mirror.pid")"; }

# up starts the network and an empty mirror.
up() {
	down
	mkdir -p "$RUN/bin"
	chmod 700 "$RUN"
	echo "127.0.0.1 localhost" >"$RUN/hosts"
	start_network
	make_credentials
	start_mirror
}

# kill_in NAMESPACE. A process may end between the listing and the signal.
kill_in() {
	if [[ -e /run/netns/$1 ]]; then ip netns pids "$1" | xargs -r kill -KILL || true; fi
}

# down also clears what a killed run left half made.
down() {
	for i in $(seq $NODES); do remove_node "$i"; done
	for ns in $HUB $(seq -f "$NAME-n%g" $NODES); do
		[[ -e /run/netns/$ns ]] || continue
		kill_in "$ns"
		ip netns del "$ns"
	done
	rm -rf --one-file-system "$RUN"
}

case ${1:-} in
run | node | rejoin | down | build | up | cluster | start_mirror | stop_mirror | init_of) "$@" ;;
component | debian_binaries | start_internet | publish_binaries | publish_file | publish_chart | preload | ordinary_cluster) "$@" ;;
*)
	sed -n '2,11s/^# \{0,1\}//p' "$0" >&2
	exit 2
	;;
esac
