# Installs mkt, removes what is banned, installs what managed settings require and what a project
# locks, and verifies the files. Supports --check.
#
#   ansible-playbook -i hosts provision.yml -e mkt_package=/srv/mkt -e mkt_project=/srv/app
#   ansible-playbook -i hosts provision.yml -e mkt_package=/srv/mkt -e 'mkt_homes=/home/*' --become
#
# mkt_package       A wheel or a checkout on the host, or git+https://HOST/PATH@TAG.
#                   mkt is installed again only when this value changes.
# mkt_homes         A glob of home folders, such as /home/* or /Users/*. It needs --become; mkt then
#                   works in each as its owner. Default: the home of the user who connects.
# mkt_project       A folder on the host with .claude/settings.json and .claude/mkt.lock. Optional.
# mkt_sync_options  More flags for `mkt sync`, such as [--prune], or [--lean] for build machines.
# mkt_python        Python 3.11 or later. Default: python3.
# mkt_venv          Default: ~/.local/share/mkt, or with mkt_homes /opt/mkt.
- name: Provision Claude Code plugins
  hosts: all
  gather_subset: ["!all", "!min", env]
  vars:
    own_venv: "{{ ansible_facts.env.HOME }}/.local/share/mkt"
    venv: "{{ mkt_venv | default('/opt/mkt' if mkt_homes is defined else own_venv) }}"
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
        - name: Let every user run it
          ansible.builtin.file:
            path: "{{ venv }}"
            mode: a+rX
            recurse: true
            follow: false
          when: mkt_homes is defined
        - name: Note what was installed
          ansible.builtin.copy: *receipt

    - name: Find the homes
      ansible.builtin.import_tasks: homes.yml

    - name: Provision each home
      when: not (ansible_check_mode and package is changed)
      vars:
        options: "{{ mkt_sync_options | default([]) + (['--dry-run'] if ansible_check_mode else []) }}"
      environment:
        HOME: "{{ item }}"
      check_mode: false
      block:
        - name: Apply the policy
          ansible.builtin.command:
            argv: "{{ [venv ~ '/bin/mkt', 'sync', '--scope=managed', '--json'] + options }}"
            chdir: "{{ item }}"
          loop: "{{ homes }}"
          register: policy
          changed_when: policy.rc == 0 and (policy.stdout | from_json).changed

        - name: Sync the project
          when: mkt_project is defined
          ansible.builtin.command:
            argv: "{{ [venv ~ '/bin/mkt', 'sync', '--locked', '--json'] + options }}"
            chdir: "{{ mkt_project }}"
          loop: "{{ homes }}"
          register: sync
          changed_when: sync.rc == 0 and (sync.stdout | from_json).changed

        # Changed files fail the play, and are left for somebody to look at. A plugin of the user's
        # own that does not load is their business.
        - name: Verify the files
          when: not ansible_check_mode
          ansible.builtin.command:
            argv: ["{{ venv }}/bin/mkt", verify, --json]
            chdir: "{{ mkt_project | default(item) }}"
          loop: "{{ homes }}"
          register: verify
          changed_when: false
          failed_when: (verify.stdout | from_json).failureCode | default('') not in tolerated
          vars:
            tolerated: ["", problems_found, out_of_sync]
