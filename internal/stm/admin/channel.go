package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Refresh returns the channel after a poll that began after the call.
func (c Cluster) Refresh(ctx context.Context) (*v1.ShturvalUpdateChannel, error) {
	ch, err := c.ReadChannel(ctx)
	if err != nil {
		return nil, err
	}
	// Tokens sort by time, so the answer to somebody's later refresh answers this one too.
	token := fmt.Sprintf("%d-%s", time.Now().UnixMilli(), rand.Text()[:6])
	earlier, patch := ch.Status.LastHandledRefresh, client.MergeFrom(ch.DeepCopy())
	metav1.SetMetaDataLabel(&ch.ObjectMeta, v1.RefreshLabel, token)
	if err := c.Patch(ctx, ch, patch); err != nil {
		return nil, fmt.Errorf("label the channel: %w", err)
	}
	err = Await(ctx, func(ctx context.Context) (done bool, err error) {
		ch, err = c.ReadChannel(ctx)
		handled := ch.Status.LastHandledRefresh
		return handled != earlier && handled >= token, err
	})
	return ch, err
}

// ChannelProblem says why the channel's offers are not to be trusted, or returns nil.
func ChannelProblem(ch *v1.ShturvalUpdateChannel) error {
	switch outcome := report.Of(ch.Status.Conditions); {
	case outcome.IsReady():
		return nil
	case outcome.Reason == "":
		return errors.New("the channel has not polled yet; try: stm update refresh")
	default:
		return fmt.Errorf("%s: %s", outcome.Reason, safetext.Printable(outcome.Message))
	}
}
