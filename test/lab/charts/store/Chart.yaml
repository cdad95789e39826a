apiVersion: v2
name: store
version: 1.0.0
appVersion: 1.0.0
