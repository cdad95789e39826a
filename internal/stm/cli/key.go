package cli

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
)

const passwordVariable = "COSIGN_PASSWORD"

func newKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "key", Short: "Manage the keys that sign releases"}
	cmd.AddCommand(newKeyGenerateCommand())
	return cmd
}

type keyFiles struct {
	PrivateKey string `json:"privateKey"`
	PublicKey  string `json:"publicKey"`
}

func newKeyGenerateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "generate",
		Short:   "Make a key pair in cosign's format",
		Long:    "Make a key pair in cosign's format. The private key's password comes from " + passwordVariable + " or a prompt.",
		Example: "  stm key generate\n  stm key generate --prefix next",
		Args:    cobra.NoArgs,
	}
	prefix := cmd.Flags().String("prefix", "cosign", "write `PREFIX`.key and PREFIX.pub")
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		files := keyFiles{*prefix + ".key", *prefix + ".pub"}
		if err := generateKey(cmd, files); err != nil {
			return err
		}
		return output.print(cmd, files, func(w io.Writer) {
			fmt.Fprintf(w, "Wrote the private key to %s. Keep it secret.\nWrote the public key to %s. Give it to the clusters.\n", files.PrivateKey, files.PublicKey)
		})
	}
	return cmd
}

var errKeyExists = errors.New("already exists, and a key is never overwritten")

func generateKey(cmd *cobra.Command, files keyFiles) error {
	for _, path := range []string{files.PrivateKey, files.PublicKey} {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s %w; choose another --prefix", path, errKeyExists)
		}
	}
	password, err := askPassword(cmd, "Password for the new key: ")
	if err != nil {
		return err
	}
	if again, err := askPassword(cmd, "The same again: "); err != nil {
		return err
	} else if !bytes.Equal(password, again) {
		return errors.New("the passwords differ")
	}
	private, public, err := signature.GenerateKey(password)
	if err != nil {
		return err
	}
	if err := createFile(files.PrivateKey, private, 0o600); err != nil {
		return err
	}
	if err := createFile(files.PublicKey, public, 0o644); err != nil {
		return errors.Join(err, os.Remove(files.PrivateKey))
	}
	return nil
}

func createFile(path string, data []byte, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func askPassword(cmd *cobra.Command, prompt string) ([]byte, error) {
	if password, set := os.LookupEnv(passwordVariable); set {
		return []byte(password), nil
	}
	stdin := int(os.Stdin.Fd())
	state, err := term.GetState(stdin)
	if err != nil {
		return nil, fmt.Errorf("there is no terminal to ask for the key's password; set %s, which may be empty", passwordVariable)
	}
	cmd.PrintErr(prompt)
	defer cmd.PrintErrln()
	password, err := interruptible(cmd.Context(), func() ([]byte, error) { return term.ReadPassword(stdin) })
	// The read that is left behind would leave the echo off.
	if errors.Is(err, context.Canceled) {
		return nil, errors.Join(err, term.Restore(stdin, state))
	}
	return password, err
}

func readPrivateKey(cmd *cobra.Command, path string) (crypto.Signer, error) {
	text, err := safetext.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("--key: %w", err)
	}
	key, err := signature.ParsePrivateKey(text, func() ([]byte, error) { return askPassword(cmd, "Password for "+path+": ") })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

var errNoPublicKey = usageErrorf("give the publisher's public key with --key")

func addPublicKeyFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("key", nil, "`FILE` with trusted public keys; repeat for several")
}

func readPublicKeys(paths []string) (bundle.Keys, error) {
	var keys bundle.Keys
	for _, path := range paths {
		text, err := safetext.ReadText(path)
		if err != nil {
			return nil, fmt.Errorf("--key: %w", err)
		}
		parsed, err := bundle.ParseKeys(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		keys = append(keys, parsed...)
	}
	return keys, nil
}
