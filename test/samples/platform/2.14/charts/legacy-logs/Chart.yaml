apiVersion: v2
name: legacy-logs
description: A log store that 2.15 no longer has.
version: 2.14.0
appVersion: 2.14.0
