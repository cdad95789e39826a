registry: registry.example.com
replicas: 2
minAvailable: 1
greeting: hello
theme: dark
widget:
  size: 1
  # Only the CRD of 2.15 has this field, so widgets must be upgraded first.
  color: blue
