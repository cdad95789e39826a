# shellcheck shell=bash
# What an administrator's workstation finds on the internet. It listens on the hub's loopback, which
# no node can reach, and its names are in a hosts file that only the hub's commands see.

SITES=$RUN/sites
CHARTS=https://charts.example.com/stable
PUBLIC_HOSTS=(registry.k8s.io quay.io ghcr.io {,index.,registry-1.}docker.io dl.k8s.io charts.example.com)

# start_internet SERVER starts the binary in ./internet, with one registry behind it for all names.
start_internet() {
	local names
	names=$(printf ',DNS:%s' "${PUBLIC_HOSTS[@]}")
	make_certificate internet "${names#,}"
	echo "127.0.0.1 ${PUBLIC_HOSTS[*]}" >>"$RUN/hosts"
	cat >"$RUN/internet.yml" <<-E
		version: 0.1
		log: {level: warn}
		storage: {filesystem: {rootdirectory: "$RUN/internet"}}
		http: {addr: "127.0.0.1:5001", relativeurls: true}
	E
	mkdir "$SITES"
	serve internet-registry docker-registry serve "$RUN/internet.yml"
	serve internet "$1" "$RUN/internet.crt" "$RUN/internet.key" "$SITES" 127.0.0.1:5001
	(run curl -sSf --retry 30 --retry-connrefused --retry-delay 1 https://registry.k8s.io/v2/ >/dev/null)
}

# publish_binaries BINARIES VERSION
publish_binaries() {
	local dir
	dir=$SITES/dl.k8s.io/release/v$2/bin/linux/$(dpkg --print-architecture)
	mkdir -p "$dir"
	for name in "${NODE_BINARIES[@]}"; do
		ln -s "$1/$name" "$dir"
		sha256sum "$1/$name" | head -c 64 >"$dir/$name.sha256"
	done
}

# publish_file URL TEXT
publish_file() { install -D -m 644 /dev/stdin "$SITES/${1#https://}" <<<"$2"; }

# publish_chart NAME VERSION APP_VERSION
publish_chart() {
	local dir=$SITES/${CHARTS#https://}
	(run helm package "$HERE/charts/$1" --version "$2" --app-version "$3" --destination "$dir")
	(run helm repo index "$dir" --url $CHARTS)
}
