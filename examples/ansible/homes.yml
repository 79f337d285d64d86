# For provision.yml and audit.yml. Sets `homes` from mkt_homes.
- name: Look for home folders
  when: mkt_homes is defined
  ansible.builtin.find:
    paths: "{{ mkt_homes | dirname }}"
    patterns: "{{ mkt_homes | basename }}"
    excludes: [lost+found, Shared]
    file_type: directory
  register: listing
  failed_when: not listing.matched

- name: Choose the homes
  ansible.builtin.set_fact:
    homes: >-
      {{ listing.files | map(attribute='path') | sort if mkt_homes is defined
         else [ansible_facts.env.HOME] }}
