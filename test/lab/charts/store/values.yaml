image: quay.io/example/store-operator
greeting: hello
