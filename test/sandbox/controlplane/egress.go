package controlplane

import (
	"crypto/rand"
	"fmt"
	"os"
)

const (
	egressFile   = "egress.yaml"
	egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection:
      proxyProtocol: HTTPConnect
      transport: {uds: {udsName: %q}}
`
)

// writeEgressConfig keeps the API server from sending a packet to the address of a node, a pod or a Service.
func (c *ControlPlane) writeEgressConfig() error {
	// The socket is abstract, as a path in a test's folder can exceed the 108 bytes of an address.
	c.NodeSocket = "@sandbox-nodes-" + rand.Text()
	return os.WriteFile(c.path(egressFile), fmt.Appendf(nil, egressConfig, c.NodeSocket), 0o600)
}
