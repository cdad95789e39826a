package cli

import (
	"fmt"
	"io"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// printServiceImages gives one place for each image. The JSON has all.
func printServiceImages(w io.Writer, services []bundle.ServiceImages) {
	for _, s := range services {
		if len(s.Images) == 0 {
			fmt.Fprintf(w, "Service %s of release %s has no images.\n", s.Service, s.Release)
			continue
		}
		fmt.Fprintf(w, "Images of service %s of release %s:\n", s.Service, s.Release)
		for _, image := range s.Images {
			where := image.Where[0]
			if more := len(image.Where) - 1; more > 0 {
				where += fmt.Sprintf(", and %d more", more)
			}
			mark := ""
			if image.LeftOut != "" {
				mark = "LEFT OUT: "
			}
			fmt.Fprintf(w, "  %s%s (%s)\n", mark, image.Ref, safetext.OneLine(where))
		}
	}
}
