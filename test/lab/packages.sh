# shellcheck shell=bash
# Packages of the nodes' binaries, laid out like Kubernetes' own. They are not compressed, for speed.

# The nodes get the first revision. The second holds the same binaries, for an upgrade to find.
REVISIONS=(1.1 2.1)

# build_deb OUT ROOT NAME VERSION
build_deb() {
	local file=$3_$4.deb
	mkdir -p "$2/DEBIAN"
	cat >"$2/DEBIAN/control" <<-E
		Package: $3
		Version: $4
		Architecture: $(dpkg --print-architecture)
		Maintainer: The lab <lab@example.com>
		Description: $3 for the lab
	E
	dpkg-deb --root-owner-group -Znone --build "$2" "$1/$file"
	cat "$2/DEBIAN/control" - >>"$1/Packages" <<-E
		Filename: ./$file
		Size: $(stat -c %s "$1/$file")
		SHA256: $(sha256sum "$1/$file" | head -c 64)

	E
	rm -r "$2/DEBIAN"
}

# build_rpm OUT ROOT NAME VERSION
build_rpm() {
	cat >"$2.spec" <<-E
		Name: $3
		Version: ${4%-*}
		Release: ${4#*-}
		Summary: $3 for the lab
		License: Apache-2.0
		AutoReqProv: no
		%description
		%install
		cp -al "$2/." %{buildroot}
		%files
		$(find "$2" -type f -printf '/%P\n')
	E
	rpmbuild --quiet -bb "$2.spec" -D "_topdir $2.top" -D "_dbpath $2.top/db" -D "_rpmdir $1" -D '_binary_payload w.ufdio' \
		-D '__os_install_post %{nil}' -D '_build_id_links none'
}

# build_packages OUT BINARIES VERSION writes a repository for apt to OUT/deb, and one for dnf to OUT/rpm.
build_packages() {
	mkdir -p "$1"/{deb,rpm}
	for name in "${NODE_BINARIES[@]}"; do
		local root=$1/work/$name
		install -D "$2/$name" "$root/usr/bin/$name"
		if [[ -d $HERE/packages/$name ]]; then cp -r "$HERE/packages/$name/." "$root"; fi
		for revision in "${REVISIONS[@]}"; do
			build_deb "$1/deb" "$root" "$name" "$3-$revision"
			build_rpm "$1/rpm" "$root" "$name" "$3-$revision"
		done
	done
	createrepo_c --quiet "$1/rpm"
	rm -r "$1/work"
}

# install_debs N VERSION
install_debs() {
	local root=$RUN/nodes/$1/rootfs
	rm "$root"/usr/bin/{rpm,dnf}
	rm -f "$root"/etc/apt/sources.list.d/*
	echo "deb [trusted=yes] file:/var/local/packages/deb ./" >"$root/etc/apt/sources.list"
	node "$1" apt-get update -qq
	node "$1" apt-get install -qq "${NODE_BINARIES[@]/%/=$2-${REVISIONS[0]}}"
}

# install_rpms N VERSION
install_rpms() {
	local etc=$RUN/nodes/$1/rootfs/etc
	mkdir -p "$etc"/{rpm,dnf/vars,yum.repos.d}
	# Debian's rpm would keep its database in the home folder, and knows no release.
	echo '%_dbpath /var/lib/rpm' >"$etc/rpm/macros"
	echo 12 >"$etc/dnf/vars/releasever"
	printf '[kubernetes]\nname=Kubernetes\nbaseurl=file:///var/local/packages/rpm\ngpgcheck=0\n' >"$etc/yum.repos.d/kubernetes.repo"
	node "$1" dnf install --quiet --assumeyes "${NODE_BINARIES[@]/%/-$2-${REVISIONS[0]}}"
}
