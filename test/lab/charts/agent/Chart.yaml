apiVersion: v2
name: agent
version: 1.0.0
appVersion: 1.0.0
