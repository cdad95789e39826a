apiVersion: v2
name: node-config
description: Settings for every node, and the agent that reads them.
version: 2.14.0
appVersion: 2.14.0
