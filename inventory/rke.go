package inventory

// An RKENode is what a cluster.yml says of a node beyond how to log in.
type RKENode struct {
	File            string // the cluster.yml
	Index           int    // the node's place in the file's list, from 0
	Address         string
	InternalAddress string // Address unless the file has one
	DockerSocket    string
	Roles           []string
}

// RKE returns the node called name, if it comes from a cluster.yml.
func (inv *Inventory) RKE(name string) (RKENode, bool) {
	if e := inv.byName[name]; e != nil && e.rke != nil {
		return *e.rke, true
	}
	return RKENode{}, false
}
