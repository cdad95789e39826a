// Package chartimages finds the images of a release's charts, by rendering them as its clusters will.
package chartimages
