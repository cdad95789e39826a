package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const (
	// bootUnit runs once, after the reboot that ends a kubelet's task. No pod could, if the kubelet does not start.
	bootUnit     = "shturval-update-boot.service"
	bootUnitFile = "/etc/systemd/system/" + bootUnit
	// bootCommand is the subcommand of "updater host" that it runs.
	bootCommand = "boot"

	bootUnitText = `[Unit]
Description=Shturval check of the new kubelet
After=kubelet.service

[Service]
ExecStart=/usr/bin/env %s host ` + bootCommand + `

[Install]
WantedBy=multi-user.target
`
)

// judgeAfterBoot is a safeguard, and a host that refuses it is updated all the same.
func (h machine) judgeAfterBoot(ctx context.Context) {
	err := rewrite(bootUnitFile, fmt.Appendf(nil, bootUnitText, h.binary()))
	if err == nil {
		err = h.run(ctx, "systemctl", "enable", bootUnit)
	}
	if err != nil {
		fmt.Fprintf(h.Log, "A kubelet that does not start after the reboot will not be put back: %v\n", err)
	}
}

// runBootUnit turns the task's success into a failure if the kubelet does not start.
func (h machine) runBootUnit(ctx context.Context) error {
	var t hosttask.Task
	if err := errors.Join(h.run(ctx, "systemctl", "disable", bootUnit), os.Remove(bootUnitFile), h.read("task.json", &t)); err != nil {
		return err
	}
	if _, err := os.Stat(h.former(t)); err != nil {
		return err
	}
	k, err := findKubelet(ctx)
	if err != nil {
		return err
	}
	if err = h.judgeKubelet(ctx, t, k); err != nil && ctx.Err() == nil {
		return errors.Join(err, h.write("result.json", result{Attempt: t.Attempt, Error: err.Error(), Ended: time.Now()}))
	}
	return err
}
