// Package kubeclient has what every client of a cluster needs: the scheme, and lists that are read a page at a time.
// The reader of such a list must not be a cache, which has no pages.
package kubeclient
