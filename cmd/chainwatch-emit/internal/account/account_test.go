package account

import (
	"errors"
	"os"
	"os/user"
	"testing"
)

func TestAnAccountThatIsNotInTheFileComesFromGetent(t *testing.T) {
	if _, err := os.Stat("/usr/bin/getent"); err != nil {
		t.Skip(err)
	}
	unknown := func(string) (*user.User, error) { return nil, errors.New("not in /etc/passwd") }
	if who, err := find(unknown, "0"); err != nil || who.Username != "root" || who.HomeDir == "" {
		t.Errorf("%+v, %v", who, err)
	}
	if _, err := find(unknown, "--help"); err == nil {
		t.Error("an option passed for an account")
	}
}
