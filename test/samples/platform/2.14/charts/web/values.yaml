registry: registry.example.com
replicas: 2
minAvailable: 1
greeting: hello
theme: light
widget:
  size: 1
