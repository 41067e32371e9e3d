belfry_add_bench(arp_bench TOP arp_mailbox SOURCES arp_mailbox_test.cpp)
