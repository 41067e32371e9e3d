// SPDX-License-Identifier: GPL-2.0-only
/* The port's addresses and state, and paths to peers. */
#include <linux/etherdevice.h>
#include <linux/ip.h>
#include <net/ipv6.h>
#include <rdma/ib_mad.h>

#include "belfry.h"

/* Returns 0 unless the GID holds an IPv4 address. */
static u32 ip_of(const union ib_gid *gid)
{
	const struct in6_addr *address = (const struct in6_addr *)gid;

	return ipv6_addr_v4mapped(address) ?
		       be32_to_cpu(address->s6_addr32[3]) :
		       0;
}

static int write_port(struct belfry_dev *dev)
{
	struct belfry_command command = {
		.BELFRY_ARGUMENT(SET_PORT_LINK) =
			FIELD_PREP(BELFRY_SET_PORT_LINK_MAC, dev->mac) |
			FIELD_PREP(BELFRY_SET_PORT_LINK_PKEY,
				   IB_DEFAULT_PKEY_FULL),
		.BELFRY_ARGUMENT(SET_PORT_CONTROL) =
			FIELD_PREP(BELFRY_SET_PORT_CONTROL_IP, dev->ip) |
			FIELD_PREP(BELFRY_SET_PORT_CONTROL_UP, dev->port_up),
	};

	return belfry_run(dev, BELFRY_OPCODE_SET_PORT, 0, &command);
}

int belfry_set_mac(struct belfry_dev *dev, const u8 *mac)
{
	int err;

	mutex_lock(&dev->port_mutex);
	dev->mac = ether_addr_to_u64(mac);
	err = write_port(dev);
	mutex_unlock(&dev->port_mutex);
	return err;
}

/* Clients hear of it when the NIC's event arrives. */
int belfry_set_port_up(struct belfry_dev *dev, bool up)
{
	int err;

	mutex_lock(&dev->port_mutex);
	WRITE_ONCE(dev->port_up, up);
	err = write_port(dev);
	if (err)
		WRITE_ONCE(dev->port_up, false);
	mutex_unlock(&dev->port_mutex);
	return err;
}

/* The NIC has one address. It keeps that for as long as the netdev has it. */
static u32 choose_ip(const struct belfry_dev *dev)
{
	u32 i, ip = 0;

	for (i = 0; i < BELFRY_GIDS; i++) {
		if (dev->gid_ips[i] && (!ip || dev->gid_ips[i] == dev->ip))
			ip = dev->gid_ips[i];
	}
	return ip;
}

static int set_gid_ip(struct belfry_dev *dev, u32 index, u32 ip)
{
	int err = 0;
	u32 chosen, old;

	mutex_lock(&dev->port_mutex);
	old = dev->ip;
	dev->gid_ips[index] = ip;
	chosen = choose_ip(dev);
	if (chosen != old) {
		WRITE_ONCE(dev->ip, chosen);
		err = write_port(dev);
	}
	if (err) {
		/* The core forgets the GID, whether it was to be added or deleted. */
		dev->gid_ips[index] = 0;
		WRITE_ONCE(dev->ip, old);
	}
	if (ip && ip != chosen)
		netdev_warn(dev->netdev,
			    "RDMA keeps to %pI4h, as the NIC has one address\n",
			    &chosen);
	mutex_unlock(&dev->port_mutex);
	return err;
}

/* Every port gets an IPv6 GID unasked, so only its use is refused. */
int belfry_add_gid(const struct ib_gid_attr *attr, void **context)
{
	return set_gid_ip(to_belfry_dev(attr->device), attr->index,
			  ip_of(&attr->gid));
}

int belfry_del_gid(const struct ib_gid_attr *attr, void **context)
{
	return set_gid_ip(to_belfry_dev(attr->device), attr->index, 0);
}

/* The core has found the peer's MAC address. This does not sleep. */
int belfry_resolve_path(struct belfry_dev *dev, const struct rdma_ah_attr *attr,
			u32 qpn, u32 peer_qpn, struct belfry_path *path)
{
	const struct ib_global_route *route = rdma_ah_read_grh(attr);
	u32 source = ip_of(&route->sgid_attr->gid);

	if (!source || !ip_of(&route->dgid))
		return -EAFNOSUPPORT;
	if (source != READ_ONCE(dev->ip))
		return -EADDRNOTAVAIL;

	path->mac = ether_addr_to_u64(attr->roce.dmac);
	path->ip = ip_of(&route->dgid);
	path->udp_source = rdma_get_udp_sport(route->flow_label, qpn, peer_qpn);
	path->hop_limit = route->hop_limit ?: IPDEFTTL;
	path->traffic_class = route->traffic_class;
	return 0;
}

/* The NIC keeps nothing for an address handle: each WQE holds the path. */
int belfry_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		     struct ib_udata *udata)
{
	return belfry_resolve_path(to_belfry_dev(ibah->device), init->ah_attr,
				   0, 0, &to_belfry_ah(ibah)->path);
}

int belfry_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	return 0;
}
