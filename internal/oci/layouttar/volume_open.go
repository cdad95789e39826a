package layouttar

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// OpenVolumes groups files into sets, and fails unless each set is complete. Volumes may come in any order and under any
// names. A folder stands for the volumes in it and the bundles that are stored whole.
func OpenVolumes(ctx context.Context, paths []string) ([]*Volumes, error) {
	var o opener
	err := o.addAll(paths)
	for _, g := range o.groups {
		err = errors.Join(err, g.complete(ctx, o.claim(g)))
		o.sets = append(o.sets, g.set)
	}
	var passedOver []string
	for _, s := range o.suspects {
		err, passedOver = errors.Join(err, s.err), append(passedOver, s.path)
	}
	if err != nil {
		for _, s := range o.sets {
			_ = s.Close()
		}
		return nil, err
	}
	if len(o.sets) > 0 {
		o.sets[0].PassedOver = passedOver
	}
	return o.sets, nil
}

type opener struct {
	sets   []*Volumes
	groups []*group
	// suspects are named like volumes or archives, and have no valid header.
	suspects []suspect
}

type suspect struct {
	path string
	// err is what is wrong if the file turns out to be of no set. It is nil for an archive of something else.
	err error
}

// claim takes the suspects that are named like volumes of a set, by their file names.
func (o *opener) claim(g *group) map[string]string {
	claimed := map[string]string{}
	o.suspects = slices.DeleteFunc(o.suspects, func(s suspect) bool {
		name := filepath.Base(s.path)
		if numberSuffix.MatchString(name) && numberSuffix.ReplaceAllString(name, "") == filepath.Base(g.set.Name) {
			claimed[name] = s.path
		}
		return claimed[name] != ""
	})
	return claimed
}

// group holds the files that claim to be of one set. A volume that was copied again may be there twice.
type group struct {
	shape
	set    *Volumes
	copies [][]part
}

func (o *opener) addAll(paths []string) error {
	for _, path := range paths {
		// This comes first because opening a named pipe would block.
		info, err := os.Stat(path)
		switch {
		case err != nil:
			err = fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		case info.IsDir():
			err = o.addFolder(path)
		case info.Mode().IsRegular():
			err = o.addFile(path, info.Size())
		default:
			err = fmt.Errorf("%s is not a plain file; a bundle is read in place, so it cannot be a pipe or a device", path)
		}
		if err != nil {
			for _, g := range o.groups {
				closeAll(slices.Concat(g.copies...))
			}
			o.groups = nil
			return err
		}
	}
	return nil
}

func isOurs(path string) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }()
	_, err = readHeader(file)
	return !errors.Is(err, errNoVolume) || startsLikeBundle(file), nil
}

var numberSuffix = regexp.MustCompile(`\.[0-9]{3}$`)

func (o *opener) addFile(path string, size int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	h, err := readHeader(file)
	switch {
	case errors.Is(err, errNoVolume) && (startsLikeBundle(file) || !numberSuffix.MatchString(path)):
		o.sets = append(o.sets, &Volumes{Name: path, Size: size, parts: []part{wholePart(file, size)}})
		return nil
	case errors.Is(err, errNoVolume), errors.Is(err, errBadHeader):
		o.suspects = append(o.suspects, suspect{path, fmt.Errorf("%s: %w", path, errBadHeader)})
		return file.Close()
	case err != nil:
		return errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	i := slices.IndexFunc(o.groups, func(g *group) bool { return g.shape == h.shape })
	if i < 0 {
		set := &Volumes{Name: numberSuffix.ReplaceAllString(path, ""), Size: h.Size, parts: make([]part, h.count())}
		i, o.groups = len(o.groups), append(o.groups, &group{h.shape, set, make([][]part, h.count())})
	}
	o.groups[i].copies[h.Number-1] = append(o.groups[i].copies[h.Number-1], volumePart(file, h))
	return nil
}

// complete gives the set the best copy of each volume.
func (g *group) complete(ctx context.Context, headless map[string]string) error {
	var faults []string
	for i, copies := range g.copies {
		if len(copies) == 0 {
			h := header{shape: g.shape, Number: i + 1}
			name := filepath.Base(volumeName(g.set.Name, h.Number))
			if path, there := headless[name]; there {
				faults = append(faults, h.describe(path, "has a damaged header"))
			} else {
				faults = append(faults, h.describe(name, "is missing"))
			}
			continue
		}
		best := slices.IndexFunc(copies, func(p part) bool {
			return p.sizeFault() == "" && (len(copies) == 1 || p.fault(ctx, unwatched) == "")
		})
		best = max(best, 0)
		g.set.parts[i] = copies[best]
		closeAll(slices.Delete(copies, best, best+1))
		if fault := g.set.parts[i].sizeFault(); fault != "" {
			faults = append(faults, fault)
		}
	}
	return g.set.faulty(faults)
}

func (p part) sizeFault() string {
	want := headerSize + p.header.length()
	switch info, err := p.file.Stat(); {
	case err != nil:
		return p.header.describe(p.file.Name(), fmt.Sprintf("cannot be read (%v)", err))
	case info.Size() < want:
		return p.header.describe(p.file.Name(), fmt.Sprintf("is truncated at %d of %d bytes", info.Size(), want))
	case info.Size() > want:
		return p.header.describe(p.file.Name(), fmt.Sprintf("is damaged: it has %d bytes, not %d", info.Size(), want))
	}
	return ""
}

func closeAll(parts []part) {
	for _, p := range parts {
		_ = p.file.Close()
	}
}
