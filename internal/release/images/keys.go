package images

import (
	"regexp"
	"slices"
	"strings"
)

// maxKey bounds the keys that are read for their meaning.
const maxKey = 256

// hint is what a key says about its value.
type hint int

const (
	saysNothing hint = iota
	// saysAddress is a key such as REDIS_HOST.
	saysAddress
	// saysCredential is a key such as "password".
	saysCredential
	// nearImage is a key such as IMAGE_AGENT, or any key directly below "images".
	nearImage
	// saysImage is a key such as --engine-image or "imageName".
	saysImage
)

var (
	word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|[0-9]+`)

	imageWords = strings.Fields("image images img")
	// After "image", these leave the meaning as it is.
	fillerWords     = strings.Fields("name names ref refs reference override default spec list map set yaml yml json txt")
	credentialWords = strings.Fields("password passwd pwd pass passphrase htpasswd secret token credential credentials creds dsn apikey")
	// These also name components, whose images are listed under them.
	loginWords   = strings.Fields("auth login user username key account")
	addressWords = strings.Fields("addr addrs address addresses host hosts hostname endpoint endpoints url urls uri server servers " +
		"peer peers listen bind upstream backend target targets service broker brokers cache db database")
)

// words splits "sidecarImage", SIDECAR_IMAGE and --sidecar-image alike.
func words(key string) []string {
	if len(key) > maxKey {
		return nil
	}
	list := word.FindAllString(key, -1)
	for i, w := range list {
		list[i] = strings.ToLower(w)
	}
	return list
}

func isImageWord(w string) bool { return slices.Contains(imageWords, w) }

func anyOf(list, wanted []string) bool {
	return slices.ContainsFunc(list, func(w string) bool { return slices.Contains(wanted, w) })
}

// hintOf reads a key. outer is the hint of what holds it.
func hintOf(key []string, outer hint) hint {
	if len(key) == 0 {
		return outer
	}
	// By Operator Lifecycle Manager's convention, any name may follow.
	if len(key) > 1 && key[0] == "related" && key[1] == "image" {
		return saysImage
	}
	for i, w := range slices.Backward(key) {
		if isImageWord(w) || strings.HasSuffix(w, "image") {
			return hintAfterImage(key[i+1:])
		}
	}
	switch last := key[len(key)-1]; {
	case slices.Contains(credentialWords, last):
		return saysCredential
	case outer == saysImage && slices.Contains(fillerWords, last):
		return saysImage
	case outer == saysImage && !slices.Contains(loginWords, last):
		return nearImage
	case slices.Contains(addressWords, last):
		return saysAddress
	}
	return saysNothing
}

func hintAfterImage(rest []string) hint {
	switch {
	case !slices.ContainsFunc(rest, func(w string) bool { return !slices.Contains(fillerWords, w) }):
		return saysImage
	case slices.Contains(credentialWords, rest[len(rest)-1]):
		return saysCredential
	case anyOf(rest, loginWords) || anyOf(rest, credentialWords):
		return saysNothing
	}
	return nearImage
}
