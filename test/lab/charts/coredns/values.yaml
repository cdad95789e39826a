image: coredns/coredns
