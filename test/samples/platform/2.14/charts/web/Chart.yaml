apiVersion: v2
name: web
description: A replicated service with a PodDisruptionBudget and an upgrade hook.
version: 2.14.0
appVersion: 2.14.0
