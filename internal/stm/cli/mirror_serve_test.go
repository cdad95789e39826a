package cli

import "testing"

func TestServeBeyondLoopbackNeedsTLSAndPasswords(t *testing.T) {
	for _, tt := range []struct {
		listen                         string
		tls, users, insecure, accepted bool
	}{
		{listen: "127.0.0.1:0", accepted: true},
		{listen: "[::1]:5000", accepted: true},
		{listen: "localhost:5000", accepted: true},
		{listen: ":5000"},
		{listen: "[::]:5000"},
		{listen: "localhost.example.com:5000"},
		{listen: "0.0.0.0:5000", tls: true},
		{listen: "0.0.0.0:5000", users: true},
		{listen: "0.0.0.0:5000", tls: true, users: true, accepted: true},
		{listen: "0.0.0.0:5000", insecure: true, accepted: true},
		{listen: "127.0.0.1:70000"},
	} {
		f := serveFlags{listen: tt.listen, insecure: tt.insecure}
		if tt.tls {
			f.certFile, f.keyFile = "tls.crt", "tls.key"
		}
		if tt.users {
			f.Htpasswd = "users"
		}
		if err := f.check(); (err == nil) != tt.accepted {
			t.Errorf("%+v: %v", tt, err)
		}
	}
}
