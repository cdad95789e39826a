package etcdsnapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// download writes the member's database, and after it the SHA-256 that etcd computes as it sends.
func (s Store) download(ctx context.Context, from Member, to io.Writer) error {
	conn, err := from.connect()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A large database may take any time, so only silence is limited.
	silence := time.AfterFunc(s.SilenceTimeout, func() {
		cancel(fmt.Errorf("etcd was silent for %s; check that it runs and has a quorum", s.SilenceTimeout))
	})
	defer silence.Stop()
	stream, err := request(ctx, conn)
	if err != nil {
		return cause(ctx, err)
	}
	for first := true; ; first = false {
		silence.Reset(s.SilenceTimeout)
		chunk, err := stream.Recv()
		silence.Stop()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return cause(ctx, err)
		}
		if first {
			if err := s.checkRoom(uint64(len(chunk.GetBlob())) + chunk.GetRemainingBytes()); err != nil {
				return err
			}
		}
		if _, err := to.Write(chunk.GetBlob()); err != nil {
			return err
		}
	}
}

// request begins with a linearizable read, which a member answers only once it has caught up with
// its cluster. One that is cut off would give a snapshot all the same, of any age.
func request(ctx context.Context, conn *grpc.ClientConn) (etcdserverpb.Maintenance_SnapshotClient, error) {
	if _, err := etcdserverpb.NewKVClient(conn).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("health"), CountOnly: true}); err != nil {
		return nil, err
	}
	return etcdserverpb.NewMaintenanceClient(conn).Snapshot(ctx, &etcdserverpb.SnapshotRequest{})
}

func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s; check that etcd runs and has a quorum", status.Convert(err).Message())
}
