# A short name, which means Docker Hub.
image: example/agent
greeting: hello
