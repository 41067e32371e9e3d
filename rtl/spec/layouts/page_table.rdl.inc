addrmap page_table_topic {
  name = "Keys and page tables";
  desc = "Little-endian.";

  regfile {
    desc = "An L_Key or R_Key; the two are the same.";
    layout_bytes = 4;
    reg {
      field { desc = "Must match the table entry's."; } tag `AT(0, 7, 0);
      field { desc = "Into the key table."; } index `AT(0, 31, 8);
    } common;
  } memory_key;

  regfile {
    desc = "512 of these fill a 4 KiB table. Zero is an absent page.";
    layout_bytes = 8;
    reg {
      field { desc = "The page may be read. Above the last level: the next table exists."; } readable[0:0];
      field { desc = "The page may be written."; } writable[1:1];
      field { desc = "Bus address / 4096 of the page, or of the next table."; } page[63:12];
    } common;
  } page_table_entry;
};
