package install

import (
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

// FirstNode says what no pod can do for a node.
const FirstNode = "Before any pod can pull, a node needs a route to the mirror and the pause image that its containerd names now.\n" +
	"If it does not trust the mirror yet, it also needs the binary ctr, which comes with containerd, and a running pod of kube-system."

// ByHand returns the commands after which a node can be set up, whatever it lacks. They hold no password.
func (p *Plan) ByHand() string {
	if p.Containerd == nil {
		return fmt.Sprintf("Leave out --skip-nodes, or write the settings for containerd with this command and follow its steps:\n"+
			"  stm mirror config %s --dir certs.d%s", p.Mirror, p.flags(" --ca-file ca.crt"))
	}
	pull := "  ctr -n k8s.io images pull" + p.flags(" --tlscacert ca.crt")
	lines := []string{"By hand, run this as root on the node, then run stm install again."}
	if p.Containerd.CA {
		lines[0] += " Copy the mirror's CA there as ca.crt."
	}
	if user := p.settings.Username; user != "" {
		pull += " --user '" + strings.ReplaceAll(user, "'", `'\''`) + "'"
		lines[0] += " ctr asks for the password."
	}
	if image, err := reference.ParseDockerRef(p.image); err == nil {
		lines = append(lines, pull+" "+image.String())
	}
	if pause := p.settings.SandboxImage; pause != "" {
		lines = append(lines, "If no pod starts there at all, also:", pull+" "+pause,
			"  ctr -n k8s.io images tag "+pause+` "$(containerd config dump | sed -nE 's/^ *sandbox(_image)? = .(.*).$/\2/p')"`)
	}
	return strings.Join(lines, "\n")
}

func (p *Plan) flags(forCA string) string {
	switch {
	case p.settings.PlainHTTP:
		return " --plain-http"
	case p.settings.CA != "":
		return forCA
	}
	return ""
}
