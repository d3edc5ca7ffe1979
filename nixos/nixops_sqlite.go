package nixos

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver

	"github.com/sshure/sshure/internal/textfile"
)

// exportQuery gives what "nixops export" would, as far as we read it.
const exportQuery = `
	select json_group_object(deployment, json_object('resources', json(resources), 'name',
		(select value from DeploymentAttrs d where d.deployment = g.deployment and d.name = 'name')))
	from (select deployment, json_group_object(name, json_set(
		(select json_group_object(a.name, cast(a.value as text)) from ResourceAttrs a where a.machine = r.id), '$.type', type)) as resources
		from Resources r group by deployment) g`

// exportDatabase works on a copy, since even a reader changes a database in WAL mode.
func exportDatabase(ctx context.Context, path string, data []byte) (export []byte, err error) {
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	log, err := textfile.Read(path+"-wal", maxState)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sshure-nixops-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	copied := filepath.Join(dir, "state")
	if err := errors.Join(os.WriteFile(copied, data, 0o600), os.WriteFile(copied+"-wal", log, 0o600)); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(copied)}).EscapedPath())
	if err != nil {
		return nil, err
	}
	defer db.Close()
	var health string
	if err := db.QueryRowContext(ctx, "pragma quick_check(1)").Scan(&health); err != nil || health != "ok" {
		return nil, cmp.Or(err, errors.New(health))
	}
	err = db.QueryRowContext(ctx, exportQuery).Scan(&export)
	return export, err
}
