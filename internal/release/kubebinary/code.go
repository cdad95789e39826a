package kubebinary

import (
	"bytes"
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// code is a Go binary as it would lie in memory. Even a stripped one says where its functions are, for stack traces.
type code struct {
	file     []byte
	segments []*elf.Prog
	// pointers holds, by their address, those that the loader fills in for a position-independent binary.
	pointers  map[uint64]uint64
	functions map[string][]operand
}

// openCode decodes the functions whose names start with one of the prefixes.
func openCode(path string, prefixes ...string) (*code, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	exe, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("it is not a Linux binary: %w", err)
	}
	decode, known := decoders[exe.Machine]
	if !known {
		return nil, fmt.Errorf("it is built for %s, and only one for amd64 or arm64 can be read", architectureOf(exe.Machine))
	}
	functions, err := functionsOf(exe)
	if err != nil {
		return nil, err
	}
	c := &code{file: data, segments: exe.Progs, functions: map[string][]operand{}}
	for _, f := range functions {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Name, prefix) }) {
			c.functions[f.Name] = decode(c.read(f.Entry, f.End-f.Entry), f.Entry)
		}
	}
	c.pointers, err = relocations(exe)
	return c, err
}

func functionsOf(exe *elf.File) ([]gosym.Func, error) {
	text := exe.Section(".text")
	i := slices.IndexFunc(exe.Sections, func(s *elf.Section) bool { return strings.HasSuffix(s.Name, ".gopclntab") })
	if i < 0 || text == nil {
		return nil, errors.New("it has no table of Go functions")
	}
	data, err := exe.Sections[i].Data()
	if err != nil {
		return nil, err
	}
	table, err := gosym.NewTable(nil, gosym.NewLineTable(data, text.Addr))
	if err != nil {
		return nil, err
	}
	return table.Funcs, nil
}

func relocations(exe *elf.File) (map[uint64]uint64, error) {
	const size = 24 // An elf.Rela64: address, kind and addend.
	pointers := map[uint64]uint64{}
	for _, section := range exe.Sections {
		if section.Type != elf.SHT_RELA { //nolint:misspell // It is ELF's name.
			continue
		}
		data, err := section.Data()
		if err != nil {
			return nil, err
		}
		for ; len(data) >= size; data = data[size:] {
			pointers[binary.LittleEndian.Uint64(data)] = binary.LittleEndian.Uint64(data[16:])
		}
	}
	return pointers, nil
}

// read returns nil unless the file holds all of those bytes.
func (c *code) read(address, size uint64) []byte {
	for _, s := range c.segments {
		within := address - s.Vaddr
		if s.Type != elf.PT_LOAD || address < s.Vaddr || within > s.Filesz || size > s.Filesz-within {
			continue
		}
		if start, end := s.Off+within, s.Off+within+size; start <= end && end <= uint64(len(c.file)) {
			return c.file[start:end]
		}
	}
	return nil
}

// stringAt reads a string's header, a pointer and a length, and returns the text.
func (c *code) stringAt(address uint64) string {
	header := c.read(address, 16)
	if header == nil {
		return ""
	}
	pointer, relocated := c.pointers[address]
	if !relocated {
		pointer = binary.LittleEndian.Uint64(header)
	}
	return c.text(pointer, binary.LittleEndian.Uint64(header[8:]))
}

// text returns "" for what is too long to be a name or a tag.
func (c *code) text(address, length uint64) string {
	if length > 64 {
		return ""
	}
	return string(c.read(address, length))
}
