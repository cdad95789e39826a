package containerd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/shturval-updater/shturval-updater/internal/host"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

const (
	unit          = "containerd.service"
	defaultConfig = "/etc/containerd/config.toml"
	startTimeout  = 90 * time.Second
	// pullTimeout bounds each pull that a pod asks containerd for.
	pullTimeout = 3 * time.Minute
)

// service is containerd under the host's systemd.
type service struct {
	binary, config string
	// endpoint is the CRI socket, as the kubelet knows it.
	endpoint string
}

// findService looks at the running process, as a unit's drop-ins and variables may all shape its command.
func findService(ctx context.Context, endpoint string) (service, error) {
	pid, err := host.UnitProperty(ctx, unit, "MainPID")
	if err != nil {
		return service{}, err
	}
	if pid == "0" {
		return service{}, errors.New("containerd does not run as the systemd unit " + unit)
	}
	binary, linkErr := os.Readlink("/proc/" + pid + "/exe")
	command, err := os.ReadFile("/proc/" + pid + "/cmdline")
	if err := errors.Join(linkErr, err); err != nil {
		return service{}, fmt.Errorf("look at containerd's process: %w", err)
	}
	config, err := configOf(strings.Split(string(command), "\x00")[1:])
	return service{binary: strings.TrimSuffix(binary, " (deleted)"), config: config, endpoint: endpoint}, err
}

func configOf(args []string) (string, error) {
	flags := pflag.NewFlagSet("containerd", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	config := flags.StringP("config", "c", defaultConfig, "")
	for i, arg := range args {
		// containerd takes a long flag with one dash too.
		if name, _, _ := strings.Cut(arg, "="); len(name) > 2 && name[0] == '-' && name[1] != '-' {
			args[i] = "-" + arg
		}
	}
	err := flags.Parse(args)
	return filepath.Join("/", *config), err
}

func (s service) dump(ctx context.Context) (dump configFile, err error) {
	args := []string{"--config", s.config, "config", "dump"}
	if _, err := os.Stat(s.config); err != nil {
		args = []string{"config", "default"}
	}
	text, err := host.Ask(ctx, s.binary, args...)
	if err != nil {
		return dump, err
	}
	if dump.content, err = nodeconfig.ParseTable([]byte(text)); err != nil {
		return dump, errors.New("containerd config dump prints no valid TOML")
	}
	// The dump has the layout of this containerd's own version, whatever version it claims.
	if dump.version, _ = dump.content["version"].(int64); dump.content.At(configFile{version: 3}.section()...) != nil {
		dump.version = max(dump.version, 3)
	} else {
		dump.version = 2
	}
	return dump, nil
}

func (s service) restartable(ctx context.Context) error {
	mode, err := host.UnitProperty(ctx, unit, "KillMode")
	if err == nil && mode != "process" && mode != "none" {
		return fmt.Errorf("%s has KillMode=%s, so a restart would end every container, and nothing was changed; set KillMode=process", unit, mode)
	}
	return err
}

func (s service) restart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// Failed starts count against the unit's limit, which would then refuse the way back.
	_, _ = host.Ask(ctx, "systemctl", "reset-failed", unit)
	if _, err := host.Ask(ctx, "systemctl", "restart", unit); err != nil {
		return err
	}
	// containerd also starts if its CRI plugin has refused the settings.
	var last error
	err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		last = s.call(func(conn *grpc.ClientConn) error {
			_, err := cri.NewRuntimeServiceClient(conn).ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
			return err
		})
		if status.Code(last) == codes.Unimplemented {
			return false, last
		}
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("its CRI service does not answer (%s); see journalctl -u containerd", status.Convert(last).Message())
	}
	return nil
}

func (s service) pull(ctx context.Context, image string) error {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	err := s.call(func(conn *grpc.ClientConn) error {
		_, err := cri.NewImageServiceClient(conn).PullImage(ctx, &cri.PullImageRequest{Image: &cri.ImageSpec{Image: image}})
		return err
	})
	if err != nil {
		return fmt.Errorf("containerd cannot pull from the mirror: %s", status.Convert(err).Message())
	}
	return nil
}

// call connects anew, as a restart ends every connection.
func (s service) call(request func(*grpc.ClientConn) error) error {
	conn, err := grpc.NewClient(s.endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return request(conn)
}
