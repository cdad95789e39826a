// Package controllers tests each controller's Reconcile in this process, on one API server that has no kubelet and no other controller.
package controllers
