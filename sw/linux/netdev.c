// SPDX-License-Identifier: GPL-2.0-only
/*
 * The netdev, from which the RDMA core takes addresses, routes and neighbours.
 * It carries only ARP, through the NIC's mailbox.
 */
#include <linux/etherdevice.h>

#include "belfry.h"

/* The core takes the headers off these, to get path MTUs of 256 to 4096. */
#define MIN_MTU 360
#define MAX_MTU 4200
#define FRAME_WORDS DIV_ROUND_UP(ETH_ZLEN, sizeof(u64))

struct belfry_net {
	struct belfry_dev *dev;
	struct delayed_work sent_work;
};

/* No event says that the outgoing frame has left. */
static void await_sent(struct work_struct *work)
{
	struct belfry_net *net =
		container_of(work, struct belfry_net, sent_work.work);

	if (belfry_read(net->dev, BELFRY_REG_ARP_STATUS) &
	    BELFRY_ARP_STATUS_SENDING)
		schedule_delayed_work(&net->sent_work, 1);
	else
		netif_wake_queue(net->dev->netdev);
}

static netdev_tx_t belfry_start_xmit(struct sk_buff *skb,
				     struct net_device *netdev)
{
	struct belfry_net *net = netdev_priv(netdev);
	__le64 frame[FRAME_WORDS] = {};
	u32 i;

	if (skb->protocol != htons(ETH_P_ARP) || skb->len > ETH_ZLEN ||
	    skb_copy_bits(skb, 0, frame, skb->len)) {
		netdev->stats.tx_dropped++;
		dev_kfree_skb_any(skb);
		return NETDEV_TX_OK;
	}
	for (i = 0; i < FRAME_WORDS; i++)
		belfry_write(net->dev,
			     BELFRY_REG_ARP_OUTGOING + i * sizeof(u64),
			     le64_to_cpu(frame[i]));
	belfry_write(net->dev, BELFRY_REG_ARP_ACTION, BELFRY_ARP_ACTION_SEND);
	netdev->stats.tx_packets++;
	netdev->stats.tx_bytes += ETH_ZLEN;
	dev_consume_skb_any(skb);
	netif_stop_queue(netdev);
	schedule_delayed_work(&net->sent_work, 0);
	return NETDEV_TX_OK;
}

void belfry_receive_arp(struct belfry_dev *dev)
{
	struct net_device *netdev = dev->netdev;
	__le64 frame[FRAME_WORDS];
	struct sk_buff *skb;
	u32 i;

	for (i = 0; i < FRAME_WORDS; i++)
		frame[i] = cpu_to_le64(belfry_read(
			dev, BELFRY_REG_ARP_INCOMING + i * sizeof(u64)));
	belfry_write(dev, BELFRY_REG_ARP_ACTION, BELFRY_ARP_ACTION_FREE);
	if (!netdev || !netif_running(netdev))
		return;
	skb = netdev_alloc_skb_ip_align(netdev, ETH_ZLEN);
	if (!skb) {
		netdev->stats.rx_dropped++;
		return;
	}
	skb_put_data(skb, frame, ETH_ZLEN);
	skb->protocol = eth_type_trans(skb, netdev);
	netdev->stats.rx_packets++;
	netdev->stats.rx_bytes += ETH_ZLEN;
	netif_rx(skb);
}

static int belfry_open(struct net_device *netdev)
{
	struct belfry_net *net = netdev_priv(netdev);
	int err = belfry_set_port_up(net->dev, true);

	if (err)
		return err;
	/* The queue starts once the mailbox is free. */
	schedule_delayed_work(&net->sent_work, 0);
	return 0;
}

static int belfry_stop(struct net_device *netdev)
{
	struct belfry_net *net = netdev_priv(netdev);

	cancel_delayed_work_sync(&net->sent_work);
	netif_stop_queue(netdev);
	belfry_set_port_up(net->dev, false);
	return 0;
}

static int belfry_set_mac_address(struct net_device *netdev, void *address)
{
	struct belfry_net *net = netdev_priv(netdev);

	return eth_mac_addr(netdev, address) ?:
		       belfry_set_mac(net->dev, netdev->dev_addr);
}

static const struct net_device_ops belfry_netdev_ops = {
	.ndo_open = belfry_open,
	.ndo_stop = belfry_stop,
	.ndo_start_xmit = belfry_start_xmit,
	.ndo_set_mac_address = belfry_set_mac_address,
	.ndo_validate_addr = eth_validate_addr,
};

/* Returns once no event uses the last one. */
static void set_netdev(struct belfry_dev *dev, struct net_device *netdev)
{
	mutex_lock(&dev->event_mutex);
	dev->netdev = netdev;
	mutex_unlock(&dev->event_mutex);
}

int belfry_create_netdev(struct belfry_dev *dev)
{
	struct net_device *netdev;
	struct belfry_net *net;
	int err;

	netdev = alloc_netdev(sizeof(*net), "belfry%d", NET_NAME_ENUM,
			      ether_setup);
	if (!netdev)
		return -ENOMEM;
	net = netdev_priv(netdev);
	net->dev = dev;
	INIT_DELAYED_WORK(&net->sent_work, await_sent);
	SET_NETDEV_DEV(netdev, &dev->pdev->dev);
	netdev->netdev_ops = &belfry_netdev_ops;
	netdev->features |= NETIF_F_VLAN_CHALLENGED;
	netdev->min_mtu = MIN_MTU;
	netdev->max_mtu = MAX_MTU;
	netdev->mtu = MAX_MTU;
	if (is_valid_ether_addr(dev->board.mac))
		eth_hw_addr_set(netdev, dev->board.mac);
	else
		eth_hw_addr_random(netdev);
	netif_stop_queue(netdev);

	set_netdev(dev, netdev);
	err = belfry_set_mac(dev, netdev->dev_addr) ?: register_netdev(netdev);
	if (err) {
		set_netdev(dev, NULL);
		free_netdev(netdev);
		return err;
	}
	belfry_write(dev, BELFRY_REG_ARP_ACTION, BELFRY_ARP_ACTION_FREE);
	belfry_write(dev, BELFRY_REG_ARP_CONTROL, BELFRY_ARP_CONTROL_ENABLE);
	return 0;
}

void belfry_destroy_netdev(struct belfry_dev *dev)
{
	struct net_device *netdev = dev->netdev;

	unregister_netdev(netdev);
	set_netdev(dev, NULL);
	free_netdev(netdev);
	/* Left enabled, it has the next probe reset the NIC. */
	if (!READ_ONCE(dev->lost))
		belfry_write(dev, BELFRY_REG_ARP_CONTROL, 0);
}
