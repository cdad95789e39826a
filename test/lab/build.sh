# shellcheck shell=bash
# What the lab builds once and keeps. lab.sh sources this file.

PACKAGES=systemd,systemd-sysv,dbus,containerd,runc,iptables,iproute2,conntrack,containernetworking-plugins,procps,curl,mount,ethtool,rpm,dnf
ETCD_MODULE=$HERE/../../tools/etcd
ETCD=$(awk '$1 == "go.etcd.io/etcd/server/v3" && $2 { print $2 }' "$ETCD_MODULE/go.mod")
COREDNS=v1.13.2
DEBIAN=$CACHE/debian-$(cksum <<<$PACKAGES | cut -d' ' -f1)
PARTS=$CACHE/parts

# once PATH FUNCTION [ARG...] has the function write PATH unless it is there. A killed run leaves no half of it.
once() {
	[[ -e $1 ]] && return
	rm -rf --one-file-system "$1.new"
	"$2" "$1.new" "${@:3}"
	mv "$1.new" "$1"
}

build_debian() { mmdebstrap -q --variant=minbase --include=$PACKAGES bookworm "$1"; }

# build_from_etcd DIR PROGRAM MODULE
build_from_etcd() { CGO_ENABLED=0 GOWORK=off go -C "$ETCD_MODULE" build -buildvcs=false -ldflags='-s -w' -o "$1/$2" "go.etcd.io/etcd/$3/v3"; }

# Debian's and conda-forge's etcd lack the /livez and /readyz that kubeadm probes.
build_etcd() { build_from_etcd "$1" etcd server; }

build_etcdutl() { build_from_etcd "$1" etcdutl etcdutl; }

# Starting from the project's go.mod lets CoreDNS share the compiled client-go.
build_coredns() (
	mkdir "$1"
	cd "$1" || exit
	export CGO_ENABLED=0 GOWORK=off
	cp "$HERE"/../../go.{mod,sum} .
	cp "$HERE/coredns.go.txt" main.go
	go get "github.com/coredns/coredns@$COREDNS"
	go build -mod=mod -ldflags='-s -w' -o coredns .
)

# build_dns leaves coredns in PARTS. Only the ordinary cluster needs it.
build_dns() {
	once "$CACHE/coredns-$COREDNS" build_coredns
	ln -sf "$CACHE/coredns-$COREDNS/coredns" "$PARTS/coredns"
}

# build_containerd DIR VERSION. Debian 12 has only the nodes' version, and conda-forge has none.
build_containerd() (
	mkdir "$1"
	cd "$1" || exit
	export CGO_ENABLED=0 GOWORK=off
	go mod init lab
	go get "github.com/containerd/containerd@v$2"
	go build -mod=mod -tags no_aufs,no_zfs,no_devmapper -ldflags='-s -w' -o bin/ \
		github.com/containerd/containerd/cmd/{containerd,containerd-shim-runc-v2,ctr}
)

# build_runc DIR VERSION. conda-forge's needs a newer libseccomp than the nodes have.
build_runc() (
	mkdir "$1"
	cd "$1" || exit
	export CGO_ENABLED=1 GOWORK=off
	go mod init lab
	go get -tool "github.com/opencontainers/runc@v$2"
	go build -tags seccomp -ldflags='-s -w' -o bin/ github.com/opencontainers/runc
)

# component NAME VERSION prints the folder with the programs of containerd or runc.
component() {
	once "$CACHE/$1-$2" "build_$1" "$2"
	echo "$CACHE/$1-$2/bin"
}

# build_base writes the first layer of the Kubernetes images: glibc, for conda-forge's
# programs, and iptables, for kube-proxy.
build_base() {
	local root=$1.root plugins libraries
	rm -rf "$root"
	mkdir -p "$root"/{tmp,run}
	plugins=$(cd "$DEBIAN" && printf '/%s\n' usr/sbin/xtables-nft-multi usr/lib/*/xtables/*.so usr/lib/*/lib{resolv.so.2,pthread.so.0,dl.so.2,rt.so.1})
	libraries=$(xargs chroot "$DEBIAN" ldd <<<"$plugins" | grep -o '/[^ ]* (' | cut -d' ' -f1)
	sort -u <<<"$plugins"$'\n'"$libraries" | chroot "$DEBIAN" tar -ch --hard-dereference -T - | tar -x -C "$root"
	for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "$root/usr/sbin/$name"; done
	tar -C "$root" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -cf "$1" .
	rm -rf "$root"
}

# build leaves base.tar, etcd, etcdutl and pause in PARTS.
build() {
	mkdir -p "$PARTS"
	once "$DEBIAN" build_debian
	once "$DEBIAN.tar" build_base
	once "$CACHE/etcd-$ETCD" build_etcd
	once "$CACHE/etcdutl-$ETCD" build_etcdutl
	ln -sf "$DEBIAN.tar" "$PARTS/base.tar"
	ln -sf "$CACHE/etcd-$ETCD/etcd" "$PARTS/etcd"
	ln -sf "$CACHE/etcdutl-$ETCD/etcdutl" "$PARTS/etcdutl"
	# kubeadm's upgrade preflight runs `pause -v` as a Job, so pause must exit when given a flag.
	gcc -static -Os -s -o "$PARTS/pause" -x c - <<-'C'
		#include <signal.h>
		#include <unistd.h>
		static void quit(int s) { _exit(0); }
		int main(int argc, char **argv) {
			if (argc > 1) return 0;
			signal(SIGTERM, quit);
			signal(SIGCHLD, SIG_IGN);
			for (;;) pause();
		}
	C
}
