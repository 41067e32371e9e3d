// A driver for `belfry guest --module`, with offsets from docs/registers.md. It tries the NIC as a
// PCI function, and makes the mistake that is written to its attribute.
#include <linux/io-64-nonatomic-lo-hi.h>
#include <linux/module.h>
#include <linux/pci.h>

#define FAULT_CONFIG 0x28
#define ARGUMENT 0x100

static ssize_t mistake_store(struct device* device, struct device_attribute* attribute,
                             const char* text, size_t size) {
  if (sysfs_streq(text, "narrow")) writew(0, pcim_iomap_table(to_pci_dev(device))[0] + ARGUMENT);
  if (sysfs_streq(text, "spin")) {
    pr_err("mine: spinning\n");
    local_irq_disable();
    for (;;) cpu_relax();
  }
  return size;
}
static DEVICE_ATTR_WO(mistake);

static int probe(struct pci_dev* function, const struct pci_device_id* id) {
  void __iomem* bar;
  u32 magic, before;
  u64 argument;
  int reset;

  if (pcim_enable_device(function) || pcim_iomap_regions(function, 1, "mine")) return -EIO;
  bar = pcim_iomap_table(function)[0];
  magic = readl(bar);
  lo_hi_writeq(0x1122334455667788, bar + ARGUMENT);
  argument = lo_hi_readq(bar + ARGUMENT);
  writel(1, bar + FAULT_CONFIG);
  before = readl(bar + FAULT_CONFIG);
  reset = pci_reset_function_locked(function);
  dev_info(&function->dev, "%.4s, %d vectors, argument %llx, reset %d, transport %u then %u\n",
           (char*)&magic, pci_msix_vec_count(function), argument, reset, before,
           readl(bar + FAULT_CONFIG));
  return device_create_file(&function->dev, &dev_attr_mistake);
}

static const struct pci_device_id ids[] = {{PCI_DEVICE(0xbe1f, 0x0001)}, {}};
static struct pci_driver mine = {.name = "mine", .id_table = ids, .probe = probe};
module_pci_driver(mine);
// Linux lets no other module register a driver's attributes.
MODULE_LICENSE("GPL");
