package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/provisioner"
)

var errOwnerReplaced = errors.New("the --owner was deleted and made again; exiting to start afresh under the new one")

func (d *Daemon) findOwner(ctx context.Context) (provisioner.Owner, error) {
	owner, name := provisioner.Owner{Instance: d.options.Instance, Home: d.options.Namespace}, d.options.OwnerClusterRole
	if name == "" {
		return owner, nil
	}
	var missing error
	d.waitFor(ctx, "ClusterRole "+name, time.Second, func() error {
		role, err := d.options.Client.RbacV1().ClusterRoles().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			missing = fmt.Errorf("find the --owner: %w", err)
		case err != nil:
			return err
		default:
			owner.Reference = &metav1.OwnerReference{
				APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: name, UID: role.UID,
			}
		}
		return nil
	})
	return owner, missing
}

// watchOwner stops the daemon if its owner is replaced, since whatever names the old one is garbage-collected at once.
// It polls, because the daemon may only get that one ClusterRole.
func (d *Daemon) watchOwner(ctx context.Context, stop context.CancelCauseFunc) {
	owner := d.Board.Daemon().Owner.Reference
	for owner != nil && sleep(ctx, 10*time.Second) {
		if role, err := d.options.Client.RbacV1().ClusterRoles().Get(ctx, owner.Name, metav1.GetOptions{}); err == nil && role.UID != owner.UID {
			stop(errOwnerReplaced)
		}
	}
}
