apiVersion: v2
name: shturval-update
description: Moves a Kubernetes platform from one signed release to the next, with or without internet access.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.32.0-0"
