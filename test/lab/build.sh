# shellcheck shell=bash
# What the lab builds once and keeps. lab.sh sources this file.

PACKAGES=systemd,systemd-sysv,dbus,containerd,runc,iptables,iproute2,conntrack,containernetworking-plugins,procps,curl,mount,ethtool,rpm,dnf
DEBIAN=$CACHE/debian-$(cksum <<<$PACKAGES | cut -d' ' -f1)
PARTS=$CACHE/parts

# once PATH FUNCTION [ARG...] has the function write PATH unless it is there. A killed run leaves no half of it.
once() (
	exec 8>"$1.lock"
	flock 8
	[[ -e $1 ]] && return
	rm -rf --one-file-system "$1.new"
	"$2" "$1.new" "${@:3}"
	mv "$1.new" "$1"
)

build_debian() { mmdebstrap -q --variant=minbase --include=$PACKAGES bookworm "$1"; }

# enter_module DIR makes the folder and goes there. The project's go.mod lets what is built there share its compiled libraries.
enter_module() {
	mkdir "$1"
	cd "$1" || exit
	export CGO_ENABLED=0 GOWORK=off
	cp "$HERE"/../../go.{mod,sum} .
}

# build_etcd DIR VERSION. Debian's and conda-forge's etcd are too old for kubeadm, and etcd is too close to gRPC for the project's libraries.
build_etcd() (
	mkdir "$1"
	cd "$1" || exit
	export CGO_ENABLED=0 GOWORK=off
	go mod init lab
	go get -tool go.etcd.io/etcd/{server,etcdutl}/v3@"v$2"
	# With the flags of Kubernetes' binaries, the standard library is compiled already.
	go build -trimpath -gcflags=all=-dwarf=false -ldflags='-s -w' -o bin/ tool
	mv bin/server bin/etcd
)

# build_coredns DIR VERSION
build_coredns() (
	enter_module "$1"
	cp "$HERE/coredns.go.txt" main.go
	go get "github.com/coredns/coredns@v$2"
	go build -mod=mod -ldflags='-s -w' -o bin/coredns .
)

# build_containerd DIR VERSION. Debian 12 has only 1.6, and conda-forge has none.
build_containerd() (
	enter_module "$1"
	go get "github.com/containerd/containerd/v2@v$2"
	# CRI's Go names change between versions, so that one library must be containerd's own choice.
	go mod edit -replace "k8s.io/cri-api=$(go mod graph | grep "^github.com/containerd/containerd/v2@v$2 k8s.io/cri-api@" | cut -d' ' -f2)"
	go build -mod=mod -tags no_zfs,no_devmapper -ldflags='-s -w' -o bin/ \
		github.com/containerd/containerd/v2/cmd/{containerd,containerd-shim-runc-v2,ctr}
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

# component NAME VERSION prints the folder with the binaries of etcd, coredns, containerd or runc.
component() {
	once "$CACHE/$1-$2" "build_$1" "$2"
	echo "$CACHE/$1-$2/bin"
}

debian_binaries() {
	once "$DEBIAN" build_debian
	echo "$DEBIAN/usr/bin"
}

# build_base writes the first layer of the Kubernetes images: glibc, for conda-forge's
# binaries, and iptables, for kube-proxy.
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

# build leaves base.tar and pause in PARTS.
build() {
	mkdir -p "$PARTS"
	once "$DEBIAN" build_debian
	once "$DEBIAN.tar" build_base
	ln -sf "$DEBIAN.tar" "$PARTS/base.tar"
	# kubeadm's upgrade preflight runs `pause -v` as a Job, so pause must exit when given a flag.
	gcc -static -Os -s -o "$PARTS/pause.$$" -x c - <<-'C'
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
	mv "$PARTS/pause.$$" "$PARTS/pause" # The other lab may be reading it.
}
