apiVersion: v2
name: widgets
description: An operator with a CRD.
version: 2.14.0
appVersion: 2.14.0
