package etcdsnapshot

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// verify reads a snapshot back, and returns its size, checksum and revision.
func verify(f *os.File) (s v1.EtcdSnapshot, err error) {
	info, err := f.Stat()
	if err != nil {
		return s, err
	}
	s.Size = info.Size()
	if s.SHA256, err = checksum(f, s.Size); err != nil {
		return s, err
	}
	s.Revision, err = inspect(f.Name())
	return s, err
}

// checksum holds the database against the SHA-256 that follows it, and returns that of the whole file.
func checksum(f io.ReaderAt, size int64) (string, error) {
	// etcdutl tells by the size whether a file ends in a checksum.
	const sector = 512
	if size < sector || size%sector != sha256.Size {
		return "", fmt.Errorf("its %d bytes are not a database and a checksum", size)
	}
	hash, trailer := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(hash, io.NewSectionReader(f, 0, size-sha256.Size)); err != nil {
		return "", err
	}
	if _, err := f.ReadAt(trailer, size-sha256.Size); err != nil {
		return "", err
	}
	if !bytes.Equal(hash.Sum(nil), trailer) {
		return "", errors.New("it does not match the checksum that etcd sent")
	}
	hash.Write(trailer)
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// inspect finds damage that etcd's own copy has too, which the checksum cannot show.
func inspect(path string) (revision int64, err error) {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return 0, err
	}
	defer func() { _ = db.Close() }()
	err = db.View(func(tx *bbolt.Tx) error {
		if err := walk(tx); err != nil {
			return err
		}
		for problem := range tx.Check() {
			err = cmp.Or(err, problem)
		}
		if err == nil {
			revision, err = latestRevision(tx)
		}
		return err
	})
	return revision, err
}

// walk reads every key. bbolt panics on a bad page, and Check may do so in a goroutine that nobody can recover.
func walk(tx *bbolt.Tx) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("a page cannot be read: %v", r)
		}
	}()
	return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
		var previous []byte
		return bucket.ForEach(func(key, _ []byte) error {
			if bytes.Compare(previous, key) >= 0 {
				return fmt.Errorf("the keys of bucket %q are out of order", name)
			}
			previous = key
			return nil
		})
	})
}

// latestRevision reads etcd's bucket of changes, whose keys begin with their revision.
func latestRevision(tx *bbolt.Tx) (int64, error) {
	if changes := tx.Bucket([]byte("key")); changes != nil {
		if last, _ := changes.Cursor().Last(); len(last) >= 8 {
			return int64(binary.BigEndian.Uint64(last)), nil
		}
	}
	return 0, errors.New("it holds no keys")
}
