package etcdsnapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// faultyEtcd sends given bytes as its snapshot.
type faultyEtcd struct {
	etcdserverpb.UnimplementedKVServer
	etcdserverpb.UnimplementedMaintenanceServer
	content []byte
	// cutOff keeps reads waiting, as in a member without a quorum. stalls keeps the snapshot from ending.
	cutOff, stalls bool
}

func (f *faultyEtcd) Range(ctx context.Context, _ *etcdserverpb.RangeRequest) (*etcdserverpb.RangeResponse, error) {
	if f.cutOff {
		<-ctx.Done()
	}
	return &etcdserverpb.RangeResponse{}, ctx.Err()
}

func (f *faultyEtcd) Snapshot(_ *etcdserverpb.SnapshotRequest, stream etcdserverpb.Maintenance_SnapshotServer) error {
	err := stream.Send(&etcdserverpb.SnapshotResponse{Blob: f.content})
	if f.stalls {
		<-stream.Context().Done()
	}
	return err
}

func (f *faultyEtcd) serve(t *testing.T) Member {
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	etcdserverpb.RegisterKVServer(server, f)
	etcdserverpb.RegisterMaintenanceServer(server, f)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return Member{URL: "http://" + listener.Addr().String()}
}

func TestSaveGivesUpOnSilence(t *testing.T) {
	for name, etcd := range map[string]*faultyEtcd{"without a quorum": {cutOff: true}, "in mid-stream": {content: []byte("half"), stalls: true}} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.SilenceTimeout = 100 * time.Millisecond
			wantFailure(t, s, etcd.serve(t), "1.34.3", "etcd was silent for 100ms")
		})
	}
}

func testDamage(t *testing.T, etcd Member) {
	good := must(os.ReadFile(must(newStore(t).Save(t.Context(), etcd, "1.34.3", noon)).Path))
	db, pages := good[:len(good)-sha256.Size], 2*os.Getpagesize() // The first two pages describe the rest.
	// sealed gives a damaged database the right checksum, as an etcd with a bad disk would.
	sealed := func(parts ...[]byte) []byte {
		damaged := slices.Concat(parts...)
		sum := sha256.Sum256(damaged)
		return append(damaged, sum[:]...)
	}
	changeKey := func(revision uint64) []byte { return append(binary.BigEndian.AppendUint64(nil, revision), '_') }
	flipped := slices.Clone(good)
	flipped[len(flipped)/2] ^= 1
	for name, tt := range map[string]struct {
		content []byte
		want    string
	}{
		"nothing":           {nil, "not a database and a checksum"},
		"no checksum":       {db, "not a database and a checksum"},
		"a flipped bit":     {flipped, "does not match the checksum"},
		"no database":       {sealed(make([]byte, len(db))), "invalid database"},
		"wiped pages":       {sealed(db[:pages], make([]byte, len(db)-pages)), "a page cannot be read"},
		"missing pages":     {sealed(db[:pages]), "a page cannot be read"},
		"keys out of order": {sealed(bytes.ReplaceAll(db, changeKey(100), changeKey(7))), "out of order"},
	} {
		t.Run(name, func(t *testing.T) {
			wantFailure(t, newStore(t), (&faultyEtcd{content: tt.content}).serve(t), "1.34.3", tt.want)
		})
	}
}
