package v1

// RedirectsAnnotation is on a Node, and lists the registries whose redirect to the mirror an update has seen to there,
// such as "ghcr.io,quay.io=proved". "=proved" means that the node has pulled a service's image under that registry's name.
const RedirectsAnnotation = "update.shturval.dev/redirects"

// ReasonRedirectToBeAdded is the reason of a note: the update gives nodes a redirect before it changes a service.
const ReasonRedirectToBeAdded = "RedirectToBeAdded"
