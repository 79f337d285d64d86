# Installs mkt, then the plugins that a project's settings and mkt.lock name. Supports --check.
#
#   ansible-playbook -i hosts provision.yml -e mkt_package=/srv/mkt -e mkt_project=/srv/app
#
# mkt_package       A wheel or a checkout on the host, or git+https://HOST/PATH@TAG.
#                   mkt is installed again only when this value changes.
# mkt_project       The folder on the host that holds .claude/settings.json and .claude/mkt.lock.
# mkt_sync_options  More flags for `mkt sync`, such as [--prune], or [--lean] for build machines.
# mkt_python        Python 3.11 or later. Default: python3.
# mkt_venv          Default: ~/.local/share/mkt.
- name: Provision Claude Code plugins
  hosts: all
  gather_subset: ["!all", "!min", env]
  vars:
    venv: "{{ mkt_venv | default(ansible_facts.env.HOME ~ '/.local/share/mkt') }}"
  tasks:
    - name: Refuse a package name, since those on PyPI belong to other projects
      ansible.builtin.assert:
        that: mkt_package | default('') is match('/|git\+|https://')
        fail_msg: Set mkt_package to an absolute path or a URL.
        quiet: true

    # pip cannot tell: it builds and installs a folder or a git URL anew on every run.
    - name: See whether mkt needs installing
      ansible.builtin.copy: &receipt
        dest: "{{ venv }}/installed-from"
        content: "{{ mkt_package | hash('sha256') }}"
        mode: "0644"
      check_mode: true
      register: package

    - name: Install mkt
      when: package is changed and not ansible_check_mode
      block:
        - name: Create the virtual environment
          ansible.builtin.command:
            argv: ["{{ mkt_python | default('python3') }}", -m, venv, "{{ venv }}"]
            creates: "{{ venv }}/bin/pip"
        - name: Install the package
          ansible.builtin.command:
            argv: ["{{ venv }}/bin/pip", install, --force-reinstall, "{{ mkt_package }}"]
          changed_when: true
        - name: Note what was installed
          ansible.builtin.copy: *receipt

    - name: Sync the plugins
      when: not (ansible_check_mode and package is changed)
      ansible.builtin.command:
        argv: "{{ [venv ~ '/bin/mkt', 'sync', '--locked', '--json'] + options }}"
        chdir: "{{ mkt_project }}"
      vars:
        options: "{{ mkt_sync_options | default([]) + (['--dry-run'] if ansible_check_mode else []) }}"
      check_mode: false
      register: sync
      changed_when: sync.rc == 0 and (sync.stdout | from_json).changed
