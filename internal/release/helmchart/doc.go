// Package helmchart works on Helm charts without a cluster. It reads them within limits, packs them so that the same files
// always give the same archive, renders them for a described cluster, and understands classic Helm repositories.
package helmchart
