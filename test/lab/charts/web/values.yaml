image: quay.io/example/web
replicas: 1
greeting: hello
